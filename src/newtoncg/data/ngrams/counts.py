"""Count n-grams into sparse matrices, in memory that is linear in the texts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from newtoncg.data.ngrams.cutting import ROW_BITS, ROW_MASK, cut

_CHUNK_CHARACTERS = 2**19  # Small enough that a chunk's arrays stay in the processor's cache.


@dataclass(frozen=True)
class _Tally:
    """The sorted keys that one chunk holds, and their counts as (texts, keys)."""

    keys: np.ndarray
    counts: sparse.csc_array


@dataclass(frozen=True)
class Vocabulary:
    """The known n-grams of one unit, "word" or "character", as sorted keys."""

    unit: str
    longest: int
    keys: np.ndarray

    @classmethod
    def learn(
        cls, texts: Sequence[str], unit: str, longest: int, fewest: int, most: int
    ) -> tuple[Self, sparse.csr_array]:
        """Keep up to `most` of the n-grams found in `fewest` texts or more, and count them."""
        tallies = list(_tallies(texts, unit, longest))
        seen = np.concatenate([np.repeat(t.keys, np.diff(t.counts.indptr)) for t in tallies])
        seen.sort()
        keys, spread = _runs(seen)
        del seen
        common = np.flatnonzero(spread >= fewest)
        if len(common) > most:
            common = np.sort(common[np.argsort(-spread[common], kind="stable")[:most]])
        vocabulary = cls(unit, longest, keys[common])
        return vocabulary, vocabulary._stack(tallies)

    def count(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return (texts, keys): how often each normalized text holds each known n-gram."""
        return self._stack(_tallies(texts, self.unit, self.longest))

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the known ones among `keys`, and their columns."""
        columns = np.searchsorted(self.keys, keys)
        known = np.flatnonzero(columns < len(self.keys))
        known = known[self.keys[columns[known]] == keys[known]]
        return known, columns[known].astype(np.int32)

    def _stack(self, tallies: Iterable[_Tally]) -> sparse.csr_array:
        parts = []
        for tally in tallies:
            known, columns = self.find(tally.keys)
            counts = tally.counts[:, known].tocsr()
            shape = (counts.shape[0], len(self.keys))
            parts.append(
                sparse.csr_array((counts.data, columns[counts.indices], counts.indptr), shape)
            )
        return sparse.vstack(parts, format="csr")


def _tallies(texts: Sequence[str], unit: str, longest: int) -> Iterator[_Tally]:
    for chunk in chunks(texts, _CHUNK_CHARACTERS):
        pairs = np.concatenate([spans.keys | spans.rows for spans in cut(chunk, unit, longest)])
        pairs.sort()
        pairs, counts = _runs(pairs)
        keys, spread = _runs(pairs & ~ROW_MASK)
        rows = (pairs & ROW_MASK).astype(np.int32)
        offsets = np.concatenate([[0], spread]).cumsum(dtype=np.int32)
        shape = (len(chunk), len(keys))
        yield _Tally(keys, sparse.csc_array((counts.astype(np.float32), rows, offsets), shape))


def chunks(texts: Sequence[str], characters: int) -> Iterator[Sequence[str]]:
    """Split texts into runs of about so many characters, and of no more rows than `cut` takes."""
    start = size = 0
    for index, text in enumerate(texts):
        if size >= characters or index - start == 2**ROW_BITS:
            yield texts[start:index]
            start, size = index, 0
        size += len(text)
    yield texts[start:]


def _runs(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values of a sorted array and how often each occurs."""
    is_edge = np.ones(len(ordered) + 1, dtype=bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    edges = np.flatnonzero(is_edge)
    return ordered[edges[:-1]], np.diff(edges)
