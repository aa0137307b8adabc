"""The features that `ngram` is fitted on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import sparse

from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.cutting import normalize
from newtoncg.data.ngrams.tfidf import weigh
from newtoncg.inference.scorers.ngram import NgramScorer
from newtoncg.models.linear import Head, SparseMatrix
from newtoncg.training.linear.search import Design
from newtoncg.training.problem import Objective

logger = logging.getLogger(__name__)

_MOST_WEIGHTS = 2**25  # For each unit. With many columns, only the commonest n-grams fit in.
_FEW_TEXTS = 200  # Below this, too few n-grams repeat for the others to be dropped.
_LONG_TEXT = 150  # Known word n-grams in an average text.
_MANY_CHARACTERS = 4_000_000


def vocabulary_limits(texts: int, columns: int) -> tuple[int, int]:
    """Return in how many texts an n-gram must be, and how many n-grams of a unit may be kept."""
    return 1 if texts < _FEW_TEXTS else 2, _MOST_WEIGHTS // columns


class NgramFeatures:
    """Counts the n-grams of all texts once, and weighs them anew for each set of fitted rows."""

    def __init__(self, texts: Sequence[str], objective: Objective) -> None:
        self._objective = objective
        texts = [normalize(text) for text in texts]
        self._fewest, most = vocabulary_limits(len(texts), objective.columns)
        words = _Block(*Vocabulary.learn(texts, "word", 2, self._fewest, most))
        self._blocks = [words]
        if _needs_characters(texts, words):
            self._blocks += [_Block(*Vocabulary.learn(texts, "character", 5, self._fewest, most))]
        sizes = (f"{len(each.vocabulary.keys):,} {each.vocabulary.unit}" for each in self._blocks)
        logger.info("Kept %s n-grams.", " and ".join(sizes))

    def matrices(
        self, targets: torch.Tensor
    ) -> tuple[list[np.ndarray], sparse.csr_array, sparse.csr_array]:
        """Return the scales that the first rows teach, their features and the other rows'."""
        rows = len(targets)
        fitted = [block.counts[:rows] for block in self._blocks]
        others = [block.counts[rows:] for block in self._blocks]
        scales = [
            self._objective.ngram_scales(counts, targets.numpy(), self._fewest) * block.gains
            for counts, block in zip(fitted, self._blocks, strict=True)
        ]
        return scales, weigh(fitted, scales), weigh(others, scales)

    def design(self, targets: torch.Tensor) -> Design:
        scales, fitted, others = self.matrices(targets)
        return Design(SparseMatrix(fitted), targets, others, partial(self._scorer, scales))

    def _scorer(self, scales: list[np.ndarray], head: Head) -> NgramScorer:
        weights = head.weight.split([len(each) for each in scales])
        parts = map(_Block.unmerge, self._blocks, scales, weights)
        vocabularies, own_scales, own_weights = zip(*parts, strict=True)
        return NgramScorer(vocabularies, own_scales, Head(torch.cat(own_weights), head.bias))


class _Block:
    """One unit's counts, with a single column for n-grams that always occur together.

    The optimum gives k such n-grams one weight, so a column √k times as large stands for them
    exactly. Columns are in order of frequency, which keeps the busiest weights in the cache.
    """

    def __init__(self, vocabulary: Vocabulary, counts: sparse.csr_array) -> None:
        signatures = counts.T @ np.random.default_rng(0).uniform(1, 2, counts.shape[0])
        _, firsts, self._columns, sizes = np.unique(
            -signatures, return_index=True, return_inverse=True, return_counts=True
        )
        self.vocabulary, self.counts = vocabulary, counts.tocsc()[:, firsts].tocsr()
        self.gains = np.sqrt(sizes, dtype=np.float32)

    def unmerge(
        self, scales: np.ndarray, weight: torch.Tensor
    ) -> tuple[Vocabulary, np.ndarray, torch.Tensor]:
        """Give each n-gram its share, and drop those that only a validation file brought in."""
        used = scales[self._columns] > 0
        columns = self._columns[used]
        return (
            replace(self.vocabulary, keys=self.vocabulary.keys[used]),
            (scales / self.gains)[columns],
            (weight / torch.from_numpy(self.gains)[:, None])[torch.from_numpy(columns)],
        )


def _needs_characters(texts: Sequence[str], words: _Block) -> bool:
    """Many long texts gain little from character n-grams, which would be most of the work.

    Length is in known words, so a script without spaces, such as Thai, is never long.
    """
    return words.counts.nnz < _LONG_TEXT * len(texts) or sum(map(len, texts)) < _MANY_CHARACTERS
