"""The features that `ngram` is fitted on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import sparse

from newtoncg.data.counts import Vocabulary
from newtoncg.data.ngrams import normalize
from newtoncg.data.tfidf import learn_scales, weigh
from newtoncg.inference.ngram import NgramScorer
from newtoncg.models.linear import Head, SparseMatrix
from newtoncg.training.convex_search import Design

logger = logging.getLogger(__name__)

_MOST_WEIGHTS = 2**25  # For each unit. With many classes, only the commonest n-grams fit in.
_FEW_TEXTS = 200  # Below this, too few n-grams repeat for the others to be dropped.
_LONG_TEXT = 150  # Known word n-grams in an average text.
_MANY_CHARACTERS = 4_000_000


class NgramFeatures:
    """Counts the n-grams of all texts once, and weighs them anew for each set of fitted rows."""

    def __init__(self, texts: Sequence[str], classes: int) -> None:
        texts = [normalize(text) for text in texts]
        self._fewest = 1 if len(texts) < _FEW_TEXTS else 2
        most = _MOST_WEIGHTS // Head.columns(classes)
        words, counts = Vocabulary.learn(texts, "word", 2, self._fewest, most)
        self._vocabularies, self._counts = [words], [counts]
        if _needs_characters(texts, counts):
            characters, counts = Vocabulary.learn(texts, "character", 5, self._fewest, most)
            self._vocabularies.append(characters)
            self._counts.append(counts)
        sizes = (f"{len(each.keys):,} {each.unit}" for each in self._vocabularies)
        logger.info("Kept %s n-grams.", " and ".join(sizes))

    def matrices(
        self, targets: torch.Tensor
    ) -> tuple[list[np.ndarray], sparse.csr_array, sparse.csr_array]:
        """Return the scales that the first rows teach, their features and the other rows'."""
        rows = len(targets)
        fitted = [counts[:rows] for counts in self._counts]
        scales = [learn_scales(counts, targets.numpy(), self._fewest) for counts in fitted]
        others = [counts[rows:] for counts in self._counts]
        return scales, weigh(fitted, scales), weigh(others, scales)

    def design(self, targets: torch.Tensor) -> Design:
        scales, fitted, others = self.matrices(targets)
        return Design(SparseMatrix(fitted), targets, others, partial(self._scorer, scales))

    def _scorer(self, scales: list[np.ndarray], head: Head) -> NgramScorer:
        """Leave out the n-grams that only a validation file brought in."""
        used = [block > 0 for block in scales]
        return NgramScorer(
            [replace(v, keys=v.keys[u]) for v, u in zip(self._vocabularies, used, strict=True)],
            [block[block > 0] for block in scales],
            Head(head.weight[torch.from_numpy(np.concatenate(used))], head.bias),
        )


def _needs_characters(texts: Sequence[str], word_counts: sparse.csr_array) -> bool:
    """Many long texts gain little from character n-grams, which would be most of the work.

    Length is in known words, so a script without spaces, such as Thai, is never long.
    """
    return word_counts.nnz < _LONG_TEXT * len(texts) or sum(map(len, texts)) < _MANY_CHARACTERS
