"""Scores over whole entities, as conlleval counts them: both ends and the type must be right."""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import nlargest
from typing import Any

from newtoncg.data.tagged.sentences import Sentence, Span, by_word
from newtoncg.data.tagged.words import Bounds, cut
from newtoncg.tasks.metrics import precision_recall_f1
from newtoncg.tasks.tag.tagger import Tagger


def evaluate(model: Tagger, sentences: Sequence[Sentence], mistakes: int = 0) -> dict[str, Any]:
    """Return the scores, beside the baseline's, and the sentences with the most mistakes."""
    found = model.find(sentences)
    looked_up = list(map(model.phrases.find, model.as_read(sentences)))
    return score(sentences, found) | {
        "baseline_f1": score(sentences, looked_up)["f1"],
        "mistakes": nlargest(mistakes, filter(_size, map(_mistake, sentences, found)), key=_size),
    }


def score(sentences: Sequence[Sentence], found: Sequence[list[Span]]) -> dict[str, Any]:
    """`accuracy` is over tokens and their BIO tags. A file of spans has words for tokens."""
    wanted, given, right = Counter[str](), Counter[str](), Counter[str]()
    tokens = same = 0
    for sentence, spans in zip(sentences, found, strict=True):
        wanted.update(span.label for span in sentence.spans)
        given.update(span.label for span in spans)
        right.update(span.label for span in set(spans).intersection(sentence.spans))
        bounds = sentence.tokens or cut(sentence.text)
        pairs = zip(_tags(sentence.spans, bounds), _tags(spans, bounds), strict=True)
        tokens, same = tokens + len(bounds), same + sum(a == b for a, b in pairs)
    labels = sorted(wanted | given, key=lambda label: (-wanted[label], label))
    return {
        "rows": len(sentences),
        **_figures(wanted.total(), given.total(), right.total()),
        "accuracy": same / max(tokens, 1),
        "tokens": tokens,
        "labels": {each: _figures(wanted[each], given[each], right[each]) for each in labels},
    }


def _figures(wanted: int, given: int, right: int) -> dict[str, float]:
    return precision_recall_f1(right, given, wanted) | {"entities": wanted}


def _tags(spans: Iterable[Span], bounds: Sequence[Bounds]) -> list[str]:
    tags = ["O"] * len(bounds)
    for start, end, label in by_word(spans, bounds):
        tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
    return tags


def _size(mistake: dict[str, Any]) -> int:
    return len(mistake["missed"]) + len(mistake["wrongly_found"])


def _mistake(sentence: Sentence, found: list[Span]) -> dict[str, Any]:
    missed = sentence.quoted(sorted(set(sentence.spans) - set(found)))
    wrong = sentence.quoted(sorted(set(found) - set(sentence.spans)))
    return {"line": sentence.line, "missed": missed, "wrongly_found": wrong}
