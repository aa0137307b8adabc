"""Words as a pretrained tokenizer's subwords, in windows that an encoder can read."""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import ceil
from typing import NamedTuple

from tokenizers import Regex, Tokenizer, pre_tokenizers

from newtoncg.data.tagged.words import WORD

SPECIAL = -1
_MOST_PIECES = 16  # of one word
_LONGEST_WORD = 100  # characters that are read of it


class Window(NamedTuple):
    """An encoder's input. `words` holds the word that each id belongs to, or `SPECIAL`."""

    ids: list[int]
    words: list[int]


def word_by_word(tokenizer: Tokenizer) -> Tokenizer:
    """Return a copy that gives a whole text the `pieces` of its words, each after a space.

    That space is not in the text, so the copy must not trim it from a token's offsets.
    """
    copy = Tokenizer.from_str(tokenizer.to_str().replace('_offsets":true', '_offsets":false'))
    space = copy.normalizer.normalize_str("a b")[-2] if copy.normalizer is not None else " "
    steps = [
        pre_tokenizers.Split(Regex(WORD), "removed", invert=True),
        pre_tokenizers.Metaspace(space, "always", split=False),
    ]
    own = [copy.pre_tokenizer] if copy.pre_tokenizer is not None else []
    copy.pre_tokenizer = pre_tokenizers.Sequence([*steps, *own])
    return copy


def pieces(tokenizer: Tokenizer, words: Iterable[str]) -> dict[str, list[int]]:
    """Return at least one id for each distinct word, spelled as it is after a space."""
    distinct = list(dict.fromkeys(words))
    spaced = [" " + word[:_LONGEST_WORD] for word in distinct]
    encodings = tokenizer.encode_batch_fast(spaced, add_special_tokens=False)
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>") or 0
    ids = (encoding.ids[:_MOST_PIECES] or [unknown] for encoding in encodings)
    return dict(zip(distinct, ids, strict=True))


def windows(tokenizer: Tokenizer, sentences: Sequence[Sequence[str]], most: int) -> list[Window]:
    """Cover every word once, with at most `most` ids a window. Words count on through sentences.

    A long sentence is divided between words into about equal parts. The tokenizer must not pad.
    """
    framed = tokenizer.encode("a")
    own = [index for index, part in enumerate(framed.sequence_ids) if part is not None]
    before, after = framed.ids[: own[0]], framed.ids[own[-1] + 1 :]
    capacity = most - len(before) - len(after)
    spelled, result, number = pieces(tokenizer, chain.from_iterable(sentences)), [], 0
    for sentence in filter(None, sentences):
        total = sum(len(spelled[word]) for word in sentence)
        share = ceil(total / ceil(total / capacity))
        parts = [Window([], [])]
        for word in sentence:
            ids = spelled[word][:capacity]
            if len(parts[-1].ids) >= share or len(parts[-1].ids) + len(ids) > capacity:
                parts.append(Window([], []))
            parts[-1].ids.extend(ids)
            parts[-1].words.extend([number] * len(ids))
            number += 1
        for ids, words in parts:
            words = [SPECIAL] * len(before) + words + [SPECIAL] * len(after)
            result.append(Window([*before, *ids, *after], words))
    return result
