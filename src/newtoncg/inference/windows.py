"""Dividing long texts into windows that a pretrained encoder can read."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from newtoncg.inference.cuts import note_cuts
from newtoncg.inference.stream import full_batches

_CHUNK = 256  # Texts tokenised at once: an `Encoding` is far larger than its ids.


def max_length(tokenizer: Tokenizer) -> int:
    if not tokenizer.truncation:
        raise ValueError("the tokenizer has no limit on a text's tokens")
    return tokenizer.truncation["max_length"]


def windows(
    tokenizer: Tokenizer, inputs: Sequence[Any], whole: bool, prompt: int = 0
) -> list[list[np.ndarray]]:
    """Return the windows of each text or pair, as (time, 2): each token's id and its segment.

    Each window has the special tokens, and the first `prompt` tokens. A model that does not read
    texts `whole` gets one window, as the tokenizer truncates it.
    """
    most, result = max_length(tokenizer), []
    for chunk in full_batches(inputs, _CHUNK):
        for text, start in zip(chunk, tokenizer.encode_batch_fast(chunk), strict=True):
            full = (
                start if len(start) < most else _unlimited(tokenizer).encode_batch_fast([text])[0]
            )
            result.append((_divided(full, most, prompt) if whole else [_tokens(start)], len(full)))
    note_cuts(0 if whole else sum(length > most for _, length in result), most)
    return [parts for parts, _ in result]


@lru_cache(2)
def _unlimited(tokenizer: Tokenizer) -> Tokenizer:
    tokenizer = deepcopy(tokenizer)
    tokenizer.no_truncation()
    return tokenizer


def _tokens(encoding: Encoding) -> np.ndarray:
    return np.column_stack([encoding.ids, encoding.type_ids]).astype(np.int64)


def _divided(encoding: Encoding, most: int, prompt: int) -> list[np.ndarray]:
    """Make the windows equally long. Of a pair, a text that fits in half of one is in them all."""
    tokens = _tokens(encoding)
    if len(tokens) <= most:
        return [tokens]
    owners = np.array(encoding.sequence_ids)
    first, second = np.flatnonzero(owners == 0)[prompt:], np.flatnonzero(owners == 1)
    frame = np.setdiff1d(np.arange(len(tokens)), np.r_[first, second])
    capacity = most - len(frame)
    share = min(len(first), max(capacity // 2, capacity - len(second)))
    sides = [
        np.array_split(text, ceil(len(text) / size))
        for text, size in ((first, share), (second, capacity - share))
        if len(text)
    ]
    count = max(map(len, sides))
    places = ([frame, *(side[n * len(side) // count] for side in sides)] for n in range(count))
    return [tokens[np.sort(np.concatenate(each))] for each in places]
