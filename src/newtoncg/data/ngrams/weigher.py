"""The features that `tfidf.weigh` gives, worked out as quickly as a trained model can.

A lone text costs what its calls to NumPy cost, so it has a path with few of them, and no SciPy.
Both paths do the same arithmetic in the same order, so a text scores alike in any company.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from newtoncg.data.ngrams.counts import Vocabulary, runs
from newtoncg.data.ngrams.cutting import keys_of

if TYPE_CHECKING:
    from scipy import sparse

_FULLEST_BUCKET = 32
_ONE, _TINY = np.array(1, np.float32), np.array(1e-30, np.float32)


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
        self._scales, self._starts = np.concatenate(scales), np.cumsum([0, *sizes[:-1]])
        self._blocks = np.repeat(np.arange(len(sizes)), sizes)
        self._longest = max(vocabulary.longest for vocabulary in vocabularies)
        self._index = _Index(np.concatenate([vocabulary.keys for vocabulary in vocabularies]))

    def one(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns, in order, and the values of one normalized text."""
        columns = self._index.find(keys_of(text, self._longest))
        columns.sort()
        columns, counts = runs(columns)
        values = _weighted(counts.astype(np.float32), self._scales.take(columns))
        return columns, _to_length_1(values, self._blocks.take(columns))

    def many(self, texts: Sequence[str]) -> tuple[np.ndarray, "sparse.csc_array"]:
        """Return the columns that a chunk of normalized texts holds, and their values in each."""
        from scipy import sparse

        present, blocks = [], []
        for vocabulary, start in zip(self._vocabularies, self._starts, strict=True):
            columns, block = vocabulary.count_present(texts)
            present.append(start + columns)
            scales = np.repeat(self._scales[present[-1]], np.diff(block.indptr))
            block.data = _to_length_1(_weighted(block.data, scales), block.indices.astype(np.intp))
            blocks.append(block)
        return np.concatenate(present), sparse.hstack(blocks, format="csc")


def _weighted(counts: np.ndarray, scales: np.ndarray) -> np.ndarray:
    values = np.log(counts)
    values += _ONE
    values *= scales
    return values


def _to_length_1(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.bincount(groups, values * values), dtype=np.float32)
    values /= np.maximum(lengths, _TINY).take(groups)
    return values
