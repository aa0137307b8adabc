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
from newtoncg.inference.scorers.arrays import ArrayHead
from newtoncg.inference.scorers.ngram import NgramScorer, SparseNgramScorer
from newtoncg.models.linear import Head
from newtoncg.training.linear.design import Design, arranged
from newtoncg.training.linear.support import Support
from newtoncg.training.problem import Objective

logger = logging.getLogger(__name__)

_MOST_WEIGHTS = 2**25  # For each unit. With many columns, only the commonest n-grams fit in.
_MANY_COLUMNS = 64  # Past this, a `Support` saves the memory, and no more n-grams are dropped.
_WEIGHTS_A_TEXT = 1500
_FEW_WEIGHTS = 2**23
_MOST_SCORES, _LONG_ROW = 2**24, 512  # Past both, each text is trained on a shortlist of labels.
_FEW_TEXTS = 200  # Below this, too few n-grams repeat for the others to be dropped.
_LONG_TEXT = 150  # Known word n-grams in an average text.
_MANY_CHARACTERS = 4_000_000


def vocabulary_limits(texts: int, columns: int) -> tuple[int, int]:
    """Return in how many texts an n-gram must be, and how many n-grams of a unit may be kept."""
    return 1 if texts < _FEW_TEXTS else 2, _MOST_WEIGHTS // min(columns, _MANY_COLUMNS)


def choose_support(
    blocks: Sequence[sparse.csr_array], targets: torch.Tensor, columns: int, fitted: int
) -> Support | None:
    """Choose one if all the weights would take memory out of proportion to the texts."""
    weights = columns * sum(block.shape[1] for block in blocks)
    budget = min(max(_WEIGHTS_A_TEXT * len(targets), _FEW_WEIGHTS), 2 * _MOST_WEIGHTS)
    shortlist = columns > _LONG_ROW and columns * len(targets) > _MOST_SCORES
    if not (shortlist or (columns > _MANY_COLUMNS and weights > budget)):
        return None
    counts = sparse.hstack(blocks, format="csr")
    return Support.choose(counts, targets.numpy(), columns, fitted, budget, not shortlist)


class NgramFeatures:
    """Counts the n-grams of all texts once, and weighs them anew for each set of fitted rows."""

    def __init__(self, texts: Sequence[str], objective: Objective) -> None:
        self._objective = objective
        self._support: Support | None = None
        texts = [normalize(text) for text in texts]
        self._fewest, most = vocabulary_limits(len(texts), objective.columns)
        words = _Block(*Vocabulary.learn(texts, "word", 2, self._fewest, most))
        self._blocks = [words]
        if _needs_characters(texts, words):
            self._blocks += [_Block(*Vocabulary.learn(texts, "character", 5, self._fewest, most))]
        sizes = (f"{len(each.vocabulary.keys):,} {each.vocabulary.unit}" for each in self._blocks)
        logger.info("Kept %s n-grams.", " and ".join(sizes))

    def restrict(self, targets: torch.Tensor, fitted: int) -> None:
        blocks = [block.counts for block in self._blocks]
        self._support = choose_support(blocks, targets, self._objective.columns, fitted)

    def matrices(
        self, targets: torch.Tensor, order: np.ndarray | None = None
    ) -> tuple[list[np.ndarray], sparse.csr_array, sparse.csr_array]:
        """Return the scales that the first rows teach, their features and the other rows'."""
        rows, blocks = len(targets), [arranged(block.counts, order) for block in self._blocks]
        fitted, others = [each[:rows] for each in blocks], [each[rows:] for each in blocks]
        scales = [
            self._objective.ngram_scales(counts, targets.numpy(), self._fewest) * block.gains
            for counts, block in zip(fitted, self._blocks, strict=True)
        ]
        return scales, weigh(fitted, scales), weigh(others, scales)

    def design(self, targets: torch.Tensor, order: np.ndarray | None = None) -> Design:
        scales, fitted, others = self.matrices(targets, order)
        if support := self._support:
            packed = support.packed(fitted, others)
            scorer = partial(self._sparse_scorer, support, scales)
            return Design(packed[0], targets, packed[1], scorer)
        return Design(fitted, targets, others, partial(self._scorer, scales))

    def _scorer(self, scales: list[np.ndarray], head: Head) -> NgramScorer:
        vocabularies, own_scales, columns, gains = self._unmerged(scales)
        weight = head.weight[torch.from_numpy(columns)].div_(torch.from_numpy(gains)[:, None])
        return NgramScorer(vocabularies, own_scales, ArrayHead(weight.numpy(), head.bias.numpy()))

    def _sparse_scorer(self, support: Support, scales: list[np.ndarray], head: Head) -> NgramScorer:
        vocabularies, own_scales, columns, gains = self._unmerged(scales)
        weight = support.unpack(head.weight, sum(map(len, scales)))[columns]
        weight.data /= np.repeat(gains, np.diff(weight.indptr))
        return SparseNgramScorer(vocabularies, own_scales, ArrayHead(weight, head.bias.numpy()))

    def _unmerged(
        self, scales: list[np.ndarray]
    ) -> tuple[list[Vocabulary], list[np.ndarray], np.ndarray, np.ndarray]:
        """Return the vocabularies with their scales, and each n-gram's column and its gain."""
        vocabularies, own_scales, columns, gains, offset = [], [], [], [], 0
        for block, merged in zip(self._blocks, scales, strict=True):
            vocabulary, own = block.unmerge(merged)
            vocabularies.append(vocabulary)
            own_scales.append((merged / block.gains)[own])
            columns.append(offset + own)
            gains.append(block.gains[own])
            offset += len(merged)
        return vocabularies, own_scales, np.concatenate(columns), np.concatenate(gains)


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

    def unmerge(self, scales: np.ndarray) -> tuple[Vocabulary, np.ndarray]:
        """Drop the n-grams that only a validation file brought in, and give the others' columns."""
        used = scales[self._columns] > 0
        return replace(self.vocabulary, keys=self.vocabulary.keys[used]), self._columns[used]


def _needs_characters(texts: Sequence[str], words: _Block) -> bool:
    """Many long texts gain little from character n-grams, which would be most of the work.

    Length is in known words, so a script without spaces, such as Thai, is never long.
    """
    return words.counts.nnz < _LONG_TEXT * len(texts) or sum(map(len, texts)) < _MANY_CHARACTERS
