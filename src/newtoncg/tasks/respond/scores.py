"""Scoring answers against all the references of their prompts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from statistics import fmean
from typing import Any

from newtoncg.data.corpora.conversations import Chat, Conversations
from newtoncg.data.corpora.split import plain
from newtoncg.tasks.bleu import HAN, UNSPACED, bleu_for
from newtoncg.tasks.respond.assistant import Assistant

# Scripts without spaces count by the character.
_WORD = re.compile(rf"[{UNSPACED}{HAN}]|[^\W_{UNSPACED}{HAN}]+")


def score(model: Assistant, rows: Conversations) -> dict[str, Any]:
    """The loss is by token, over every answer. The rest is by prompt, for each last answer."""
    references = defaultdict[Chat, list[str]](list)
    for chat, others in zip(rows.chats, rows.alternatives, strict=True):
        references[chat[:-1]] += [chat[-1].content, *others]
    loss = model.loss(rows.chats)
    figures = compare(model.answer(list(references)), list(references.values()))
    return {"rows": len(rows), "prompts": len(references), "loss": loss, **figures}


def compare(answers: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """BLEU runs from 0 to 100. The others run to 1, and take each answer's nearest reference."""
    pairs = list(zip(answers, references, strict=True))
    bleu = bleu_for(list(chain(*references))).corpus_score(answers, list(zip_longest(*references)))
    return {
        "exact_match": fmean(_bare(answer) in map(_bare, wanted) for answer, wanted in pairs),
        "bleu": bleu.score,
        "rouge_l": fmean(max(rouge_l(answer, each) for each in wanted) for answer, wanted in pairs),
    }


def rouge_l(answer: str, reference: str) -> float:
    """Return the F1 of the longest common subsequence of words, by Hyyrö's bit vectors (2004)."""
    first, second = (_WORD.findall(text.casefold()) for text in (answer, reference))
    places = defaultdict[str, int](int)
    for index, word in enumerate(first):
        places[word] |= 1 << index
    unmatched = every = (1 << len(first)) - 1
    for word in second:
        found = unmatched & places[word]
        unmatched = ((unmatched + found) | (unmatched - found)) & every
    return 2 * (len(first) - unmatched.bit_count()) / max(len(first) + len(second), 1)


def _bare(text: str) -> str:
    return plain(text).removesuffix(".")
