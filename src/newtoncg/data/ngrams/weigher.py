"""The features that `tfidf.weigh` gives, worked out as quickly as a trained model can.

A lone text costs what its calls to NumPy cost, so it has a path with few of them, and no SciPy.
Both paths do the same arithmetic in the same order, so a text scores alike in any company.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from newtoncg.data.ngrams.counts import Vocabulary, runs
from newtoncg.data.ngrams.cutting import keys_of

_FULLEST_BUCKET = 32
_ONE, _TINY = np.array(1, np.float32), np.float32(1e-30)


class Block(NamedTuple):
    """One vocabulary's features are `values / length`, in these `columns`, which are in order.

    For many texts, `values` is a sparse matrix and `length` a column. Dividing the few scores by
    the length costs less than dividing the many values.
    """

    columns: np.ndarray
    values: Any
    length: Any


class _Index:
    """Finds many keys in a fixed number of steps. They are hashes, so their top bits vary."""

    def __init__(self, keys: np.ndarray) -> None:
        bits = len(keys).bit_length() + 1
        self._shift, self._columns = np.array(64 - bits, np.uint64), keys.argsort(kind="stable")
        sizes = np.bincount(self._buckets(keys), minlength=2**bits)
        if sizes.max() > _FULLEST_BUCKET:
            raise ValueError("the n-grams' keys are not hashes")
        self._starts = (sizes.cumsum() - sizes).astype(np.int32)
        self._steps = np.arange(sizes.max())[:, None]
        # No key is odd, so nothing matches the padding.
        self._keys = np.concatenate([keys[self._columns], np.ones(len(self._steps), np.uint64)])

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return the positions, in the array that was indexed, of the known ones among `keys`."""
        places = self._starts.take(self._buckets(keys)) + self._steps
        return self._columns.take(places.compress((self._keys.take(places) == keys).ravel()))

    def _buckets(self, keys: np.ndarray) -> np.ndarray:
        return (keys >> self._shift).view(np.int64)


class Weigher:
    """Each vocabulary has its scales, and a block of the columns."""

    def __init__(self, vocabularies: Sequence[Vocabulary], scales: Sequence[np.ndarray]) -> None:
        sizes = [len(vocabulary.keys) for vocabulary in vocabularies]
        if sizes != list(map(len, scales)):
            raise ValueError("each n-gram must have one scale")
        self.width, self._vocabularies = sum(sizes), vocabularies
        self._scales, self._edges = np.concatenate(scales), np.cumsum([0, *sizes])
        self._longest = max(vocabulary.longest for vocabulary in vocabularies)
        self._index = _Index(np.concatenate([vocabulary.keys for vocabulary in vocabularies]))

    def one(self, text: str) -> Iterator[Block]:
        """Yield each block of one normalized text."""
        columns = self._index.find(keys_of(text, self._longest))
        columns.sort()
        columns, counts = runs(columns)
        values = _weighted(counts.astype(np.float32), self._scales.take(columns))
        squares = values * values
        for start, stop in pairwise(columns.searchsorted(self._edges).tolist()):
            if start < stop:
                length = np.sqrt(squares[start:stop].cumsum()[-1]) + _TINY
                yield Block(columns[start:stop], values[start:stop], length)

    def many(self, texts: Sequence[str]) -> Iterator[Block]:
        """Yield each block of a chunk of normalized texts. Large arrays are changed in place."""
        for vocabulary, start in zip(self._vocabularies, self._edges, strict=False):
            columns, matrix = vocabulary.count_present(texts)
            spare = np.repeat(self._scales[start + columns], np.diff(matrix.indptr))
            values = _weighted(matrix.data, spare)
            matrix.data = np.multiply(values, values, out=spare)
            lengths = np.sqrt(matrix @ np.ones(len(columns), np.float32)) + _TINY
            matrix.data = values
            yield Block(start + columns, matrix, lengths[:, None])


def _weighted(counts: np.ndarray, scales: np.ndarray) -> np.ndarray:
    values = np.log(counts, out=counts)
    values += _ONE
    values *= scales
    return values
