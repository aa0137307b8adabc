"""The features that `tfidf.weigh` gives, worked out as quickly as a trained model can.

A lone text costs what its calls to NumPy cost, so it has a path with few of them, and no SciPy.
Both paths do the same arithmetic in the same order, so a text scores alike in any company.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from newtoncg.data.ngrams.counts import Vocabulary, runs
from newtoncg.data.ngrams.cutting import ROW_BITS, keys_of

if TYPE_CHECKING:
    from scipy import sparse

_SHIFT = np.array(ROW_BITS, np.uint64)
_KEY_BITS = 64 - ROW_BITS


class Weigher:
    """Each vocabulary has its scales, and a block of the columns."""

    def __init__(self, vocabularies: Sequence[Vocabulary], scales: Sequence[np.ndarray]) -> None:
        sizes = [len(vocabulary.keys) for vocabulary in vocabularies]
        if sizes != list(map(len, scales)):
            raise ValueError("each n-gram must have one scale")
        self.width, self._vocabularies = sum(sizes), vocabularies
        self._scales, self._starts = np.concatenate(scales), np.cumsum([0, *sizes[:-1]])
        self._blocks = np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)
        # One sorted table, with the block above each key. No key reaches its last entry.
        self._marks = [np.array(block << _KEY_BITS, np.uint64) for block in range(len(sizes))]
        keys = map(_marked, (vocabulary.keys for vocabulary in vocabularies), self._marks)
        self._table = np.concatenate([*keys, np.array([2**64 - 1], np.uint64)])

    def one(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns, in order, and the values of one normalized text."""
        blocks = zip(self._vocabularies, self._marks, strict=True)
        keys = np.concatenate([_marked(keys_of(text, v.unit, v.longest), m) for v, m in blocks])
        keys.sort()
        columns = self._table.searchsorted(keys)
        columns, counts = runs(columns[self._table.take(columns) == keys])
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
            block.data = _to_length_1(_weighted(block.data, scales), block.indices)
            blocks.append(block)
        return np.concatenate(present), sparse.hstack(blocks, format="csc")


def _marked(keys: np.ndarray, mark: np.ndarray) -> np.ndarray:
    return (keys >> _SHIFT) | mark


def _weighted(counts: np.ndarray, scales: np.ndarray) -> np.ndarray:
    values = np.log(counts)
    values += 1
    values *= scales
    return values


def _to_length_1(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    groups = groups.astype(np.intp)
    lengths = np.sqrt(np.bincount(groups, values * values), dtype=np.float32)
    values /= np.maximum(lengths, 1e-30).take(groups)
    return values
