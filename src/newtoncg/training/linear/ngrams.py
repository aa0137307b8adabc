"""The features that `ngram` is fitted on."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import sparse

from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.cutting import normalize
from newtoncg.data.ngrams.tfidf import weigh
from newtoncg.inference.scorers.arrays import ArrayHead
from newtoncg.inference.scorers.ngram import NgramScorer
from newtoncg.inference.scorers.scorer import Scorer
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


def sparse_design(
    fitted: sparse.csr_array,
    targets: torch.Tensor,
    others: sparse.csr_array,
    support: Support | None,
    scorer_of: Callable[[ArrayHead], Scorer],
) -> Design:
    """With a `support`, the solver sees packed weights, and the scorer a sparse matrix of them."""
    width = fitted.shape[1]

    def scorer(head: Head) -> Scorer:
        weight = support.unpack(head.weight, width) if support else head.weight.numpy()
        return scorer_of(ArrayHead(weight, head.bias.numpy()))

    if support:
        fitted, others = support.matrices(fitted, others)
    return Design(fitted, targets, others, scorer)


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

    def design(self, targets: torch.Tensor, order: np.ndarray | None = None) -> Design:
        """Weigh all rows by the scales that the first ones teach."""
        rows, blocks = len(targets), [arranged(block.counts, order) for block in self._blocks]
        fitted, others = [each[:rows] for each in blocks], [each[rows:] for each in blocks]
        scales = [
            self._objective.ngram_scales(counts, targets.numpy(), self._fewest) * block.gains
            for counts, block in zip(fitted, self._blocks, strict=True)
        ]
        fitted, others = weigh(fitted, scales), weigh(others, scales)
        return sparse_design(fitted, targets, others, self._support, partial(self._scorer, scales))

    def _scorer(self, scales: list[np.ndarray], head: ArrayHead) -> NgramScorer:
        """Give each n-gram a row of its own, but drop those that only a validation file had."""
        vocabularies, own_scales, columns, offset = [], [], [], 0
        for block, merged in zip(self._blocks, scales, strict=True):
            used = merged[block.columns] > 0
            vocabularies.append(replace(block.vocabulary, keys=block.vocabulary.keys[used]))
            own_scales.append((merged / block.gains)[block.columns[used]])
            columns.append(offset + block.columns[used])
            offset += len(merged)
        rows = np.concatenate(columns)
        weight, gains = head.weight[rows], np.concatenate([b.gains for b in self._blocks])[rows]
        if head.sparse:
            weight.data /= np.repeat(gains, np.diff(weight.indptr))
        else:
            weight /= gains[:, None]
        return NgramScorer(vocabularies, own_scales, ArrayHead(weight, head.bias))


class _Block:
    """One unit's counts, with a single column for n-grams that always occur together.

    The optimum gives k such n-grams one weight, so a column √k times as large stands for them
    exactly. Columns are in order of frequency, which keeps the busiest weights in the cache.
    """

    def __init__(self, vocabulary: Vocabulary, counts: sparse.csr_array) -> None:
        signatures = counts.T @ np.random.default_rng(0).uniform(1, 2, counts.shape[0])
        _, firsts, self.columns, sizes = np.unique(
            -signatures, return_index=True, return_inverse=True, return_counts=True
        )
        self.vocabulary, self.counts = vocabulary, counts.tocsc()[:, firsts].tocsr()
        self.gains = np.sqrt(sizes, dtype=np.float32)


def _needs_characters(texts: Sequence[str], words: _Block) -> bool:
    """Many long texts gain little from character n-grams, which would be most of the work.

    Length is in known words, so a script without spaces, such as Thai, is never long.
    """
    return words.counts.nnz < _LONG_TEXT * len(texts) or sum(map(len, texts)) < _MANY_CHARACTERS
