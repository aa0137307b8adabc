"""Features of what two texts share, and of how they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.cutting import normalize
from newtoncg.data.ngrams.tfidf import weigh
from newtoncg.data.text.pairing import sides

# Unit, longest n-gram and weight. Single words come first.
VIEWS = (("word", 1, 1.0), ("word", 2, 0.5), ("character", 5, 0.5))
_SHARED_WEIGHT = 0.5
_SWAP_WEIGHT = 1.5
_SWAPPED_WORDS = 12  # From each side, so that long texts do not cost their length squared.
_KNOTS = np.linspace(0, 1, 5, dtype=np.float32)


@dataclass(frozen=True)
class PairFeatures:
    """Maps pairs to sparse rows. Saved models depend on every detail of that.

    In each of the `VIEWS`, an n-gram has three columns: only in the first text, only in the
    second, and in both. A swap is a word that only one text has, with one that only the other
    has. Last come measures of overlap, each also spread over knots so that its effect may bend.

    Attributes:
        rarities: Each n-gram's inverse document frequency, for each view.
        usual: How many n-grams two texts usually do not share, for each view.
        swaps: The sorted codes of the known swaps.
    """

    vocabularies: Sequence[Vocabulary]
    rarities: Sequence[np.ndarray]
    usual: np.ndarray
    swaps: np.ndarray

    @classmethod
    def learn(cls, pairs: Sequence[str], fewest: int, most: int) -> tuple[Self, sparse.csr_array]:
        """Keep up to `most` of each kind of feature, and return the pairs' rows too."""
        texts, rows = _texts(pairs), len(pairs)
        learned = [Vocabulary.learn(texts, unit, size, fewest, most) for unit, size, _ in VIEWS]
        vocabularies, counts = zip(*learned, strict=True)
        spreads = (np.bincount(each.indices, minlength=each.shape[1]) for each in counts)
        rarities = [(1 + np.log(len(texts) / spread)).astype(np.float32) for spread in spreads]
        parts = [_parts(each) for each in counts]
        usual = np.array([max(1, (a.nnz + b.nnz) / rows) for a, b, _ in parts], np.float32)
        _, codes = _swaps(parts[0][0], parts[0][1], rarities[0])
        codes, spread = np.unique(codes, return_counts=True)
        common = np.argsort(-spread, kind="stable")[: min(most, (spread >= fewest).sum())]
        features = cls(vocabularies, rarities, usual, np.sort(codes[common]))
        return features, features._rows(counts, parts)

    def rows(self, pairs: Sequence[str]) -> sparse.csr_array:
        texts = _texts(pairs)
        counts = [vocabulary.count(texts) for vocabulary in self.vocabularies]
        return self._rows(counts, [_parts(each) for each in counts])

    def _rows(self, counts: Sequence[sparse.csr_array], parts: Sequence[tuple]) -> sparse.csr_array:
        blocks, measures = [], []
        views = zip(VIEWS, counts, parts, self.rarities, self.usual, strict=True)
        for (_, _, weight), count, (first, second, both), rarity, usual in views:
            scale = weight / np.sqrt(usual)
            blocks += [first * scale, second * scale, both * (scale * _SHARED_WEIGHT)]
            vectors, rows, shared = weigh([count], [rarity]), both.shape[0], both @ rarity
            measures.append((vectors[:rows] * vectors[rows:]).sum(axis=1))
            for own in first, second:
                measures.append(shared / np.maximum(shared + own @ rarity, 1))
                measures.append(np.log1p(np.diff(own.indptr)) / np.log1p(2 * usual))
        first, second, _ = parts[0]
        # A word such as "not" means more between texts that are otherwise alike.
        differing = weigh([first + second], [np.ones_like(self.rarities[0])])
        blocks += [differing * (2 * measures[0][:, None] - 1), self._swap_block(first, second)]
        values = np.column_stack(measures)
        bent = [np.clip(1 - abs(values - knot) / _KNOTS[1], 0, 1) / 2 for knot in _KNOTS]
        blocks.append(sparse.csr_array(np.hstack([values - 0.5, *bent])))
        return sparse.hstack([block.tocsr() for block in blocks], "csr", np.float32)

    def _swap_block(self, first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
        rows, codes = _swaps(first, second, self.rarities[0])
        values = _SWAP_WEIGHT / np.sqrt(np.bincount(rows)[rows])
        known = np.isin(codes, self.swaps)
        places = rows[known], np.searchsorted(self.swaps, codes[known]).astype(np.int32)
        return sparse.csr_array((values[known], places), (first.shape[0], len(self.swaps)))


def _texts(pairs: Sequence[str]) -> list[str]:
    return [normalize(text) for side in sides(pairs) for text in side]


def _parts(counts: sparse.csr_array) -> tuple[sparse.csr_array, ...]:
    """Mark the n-grams that only the first texts hold, only the second, and both."""
    held, rows = counts.sign(), counts.shape[0] // 2
    first, second = held[:rows], held[rows:]
    both = first * second
    return first - both, second - both, both


def _swaps(
    first: sparse.csr_array, second: sparse.csr_array, rarity: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the code of every swap. A code is the same in both directions."""
    left, right = _rarest(first, rarity), _rarest(second, rarity)
    rows, i, j = np.nonzero((left >= 0)[:, :, None] & (right >= 0)[:, None, :])
    left, right = left[rows, i], right[rows, j]
    return rows.astype(np.int32), np.minimum(left, right) * len(rarity) + np.maximum(left, right)


def _rarest(words: sparse.csr_array, rarity: np.ndarray) -> np.ndarray:
    """Return the columns of each row's rarest words, padded with -1."""
    rows = np.repeat(np.arange(words.shape[0]), np.diff(words.indptr))
    columns = words.indices[np.lexsort((words.indices, -rarity[words.indices], rows))]
    ranks = np.arange(len(rows)) - words.indptr[rows]
    chosen, kept = np.full((words.shape[0], _SWAPPED_WORDS), -1), ranks < _SWAPPED_WORDS
    chosen[rows[kept], ranks[kept]] = columns[kept]
    return chosen
