"""Count n-grams into sparse matrices, in memory that is linear in the texts.

SciPy is imported where it is used. It takes longer to load than all else that one answer needs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Self

import numpy as np

from newtoncg.data.ngrams.cutting import ROW_BITS, ROW_MASK, cut, keys_of

if TYPE_CHECKING:
    from scipy import sparse

_CHUNK_CHARACTERS = 2**19  # Small enough that a chunk's arrays stay in the processor's cache.

_Tally = tuple[np.ndarray, "sparse.csc_array"]
"""The sorted keys that one chunk holds, and their counts as (texts, keys)."""


@dataclass(frozen=True)
class Vocabulary:
    """The known n-grams of one unit, "word" or "character", as sorted keys."""

    unit: str
    longest: int
    keys: np.ndarray

    @classmethod
    def learn(
        cls, texts: Sequence[str], unit: str, longest: int, fewest: int, most: int
    ) -> tuple[Self, "sparse.csr_array"]:
        """Keep up to `most` of the n-grams found in `fewest` texts or more, and count them."""
        tallies = list(_tallies(texts, unit, longest))
        seen = np.concatenate([np.repeat(own, np.diff(counts.indptr)) for own, counts in tallies])
        seen.sort()
        keys, spread = runs(seen)
        del seen
        common = np.flatnonzero(spread >= fewest)
        if len(common) > most:
            common = np.sort(common[np.argsort(-spread[common], kind="stable")[:most]])
        vocabulary = cls(unit, longest, keys[common])
        return vocabulary, vocabulary._stack(tallies)

    def count(self, texts: Sequence[str]) -> "sparse.csr_array":
        """Return (texts, keys): how often each normalized text holds each known n-gram."""
        return self._stack(_tallies(texts, self.unit, self.longest))

    def count_present(self, texts: Sequence[str]) -> tuple[np.ndarray, "sparse.csc_array"]:
        """Return the columns of the known n-grams in one of the `chunks`, and counts of those.

        A character n-gram stays within a word, so each distinct word is cut only once.
        """
        if self.unit != "character":
            return self._known(_tally(texts, self.unit, self.longest))
        words, uses = _words_used(texts)
        if len(words) > 2**ROW_BITS:
            return self._known(_tally(texts, self.unit, self.longest))
        columns, counts = self._known(_tally(words, self.unit, self.longest))
        # A word is cut with a space on each side, but stands for only one of its text's.
        for at in np.flatnonzero(self.keys[columns] == keys_of(" ", 1)):
            counts.data[counts.indptr[at] : counts.indptr[at + 1]] /= 2
        return columns, uses @ counts

    def _known(self, tally: _Tally) -> tuple[np.ndarray, "sparse.csc_array"]:
        keys, counts = tally
        known, columns = self.find(keys)
        return columns, counts[:, known]

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the known ones among `keys`, and their columns."""
        columns = np.searchsorted(self.keys, keys)
        known = np.flatnonzero(columns < len(self.keys))
        known = known[self.keys[columns[known]] == keys[known]]
        return known, columns[known].astype(np.int32)

    def _stack(self, tallies: Iterable[_Tally]) -> "sparse.csr_array":
        from scipy import sparse

        parts = []
        for columns, known in map(self._known, tallies):
            counts = known.tocsr()
            shape = (counts.shape[0], len(self.keys))
            parts.append(
                sparse.csr_array((counts.data, columns[counts.indices], counts.indptr), shape)
            )
        return sparse.vstack(parts, format="csr")


def _tallies(texts: Sequence[str], unit: str, longest: int) -> Iterator[_Tally]:
    return (_tally(chunk, unit, longest) for chunk in chunks(texts, _CHUNK_CHARACTERS))


def _tally(chunk: Sequence[str], unit: str, longest: int) -> _Tally:
    from scipy import sparse

    pairs = np.concatenate([spans.keys | spans.rows for spans in cut(chunk, unit, longest)])
    pairs.sort()
    pairs, counts = runs(pairs)
    keys, spread = runs(pairs & ~ROW_MASK)
    rows = (pairs & ROW_MASK).astype(np.int32)
    offsets = np.concatenate([[0], spread]).cumsum(dtype=np.int32)
    shape = (len(chunk), len(keys))
    return keys, sparse.csc_array((counts.astype(np.float32), rows, offsets), shape)


def _words_used(texts: Sequence[str]) -> tuple[list[str], "sparse.csc_array"]:
    """Return the distinct words between spaces, and (texts, words) of how often each is used.

    Every space starts a word, so the last of a text starts an empty one.
    """
    from scipy import sparse

    used = "".join(texts).split(" ")[1:]
    numbers = defaultdict[str, int](count().__next__)
    columns = np.fromiter(map(numbers.__getitem__, used), np.int32, len(used))
    offsets = np.cumsum([0, *(text.count(" ") for text in texts)], dtype=np.int32)
    parts, shape = (np.ones(len(used), np.float32), columns, offsets), (len(texts), len(numbers))
    return [f" {word} " for word in numbers], sparse.csr_array(parts, shape).tocsc()


def chunks(texts: Sequence[str], characters: int) -> Iterator[Sequence[str]]:
    """Split texts into runs of about so many characters, and of no more rows than `cut` takes."""
    start = size = 0
    for index, text in enumerate(texts):
        if size >= characters or index - start == 2**ROW_BITS:
            yield texts[start:index]
            start, size = index, 0
        size += len(text)
    yield texts[start:]


def runs(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values of a sorted array and how often each occurs."""
    is_edge = np.empty(len(ordered) + 1, dtype=bool)
    is_edge[0] = is_edge[-1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    (edges,) = is_edge.nonzero()
    return ordered.take(edges[:-1]), edges[1:] - edges[:-1]
