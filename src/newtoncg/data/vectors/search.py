"""Nearest words by cosine similarity, over a stream of vectors too large to hold."""

import heapq
import logging
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from newtoncg.data.vectors.formats import Entry
from newtoncg.errors import InputError

log = logging.getLogger(__name__)

Source = Callable[[], Iterator[Entry]]
"""Starts a pass over the words: one pass finds the query, and a second ranks the rest."""

Neighbours = list[tuple[str, float]]

_BLOCK = 1024


def nearest(source: Source, words: Sequence[str], k: int) -> list[Neighbours]:
    """Return the k nearest other words to each of `words`."""
    spellings, vectors = _look_up(source, words)
    return _rank(source, vectors, [{spelling} for spelling in spellings], k)


def analogy(source: Source, a: str, b: str, c: str, k: int) -> Neighbours:
    """Answer "a is to b as c is to what?" by the words nearest to b - a + c, all of length 1."""
    spellings, vectors = _look_up(source, [a, b, c])
    return _rank(source, _unit(np.array([[-1, 1, 1]]) @ vectors), [set(spellings)], k)[0]


def _look_up(source: Source, words: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """Find each word as typed, or failing that the first that differs from it only in case."""
    keys = {word: _folded(word) for word in words}
    wanted = set(keys.values())
    found: dict[str, tuple[str, np.ndarray]] = {}
    for spelling, parse in source():
        if (key := _folded(spelling)) not in wanted:
            continue
        for word in [word for word in keys if keys[word] == key]:
            if spelling == word or word not in found:
                found[word] = spelling, parse()
            if spelling == word:
                del keys[word]
        if not keys:
            break
    if missing := [word for word in words if word not in found]:
        raise InputError(f"There is no vector for {', '.join(map(repr, missing))}.")
    for word in keys:
        log.info("There is no vector for %r; using %r.", word, found[word][0])
    spellings, vectors = zip(*(found[word] for word in words), strict=True)
    return list(spellings), _unit(np.stack(vectors))


def _rank(
    source: Source, queries: np.ndarray, excluded: Sequence[set[str]], k: int
) -> list[Neighbours]:
    best: list[Neighbours] = [[] for _ in queries]
    entries = source()
    while block := list(islice(entries, _BLOCK)):
        similarities = queries @ _unit(np.stack([parse() for _, parse in block])).T
        for leaders, row, skipped in zip(best, similarities.tolist(), excluded, strict=True):
            scored = {word: score for (word, _), score in zip(block, row, strict=True)}
            candidates = (
                pair for pair in (scored | dict(leaders)).items() if pair[0] not in skipped
            )
            leaders[:] = heapq.nlargest(k, candidates, key=lambda pair: pair[1])
    return best


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower()


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Scale rows to length 1. Zero rows stay zero."""
    vectors = vectors.astype(np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
