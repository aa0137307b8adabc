"""The features that `ngram` is fitted on for pairs of texts."""

import logging
from functools import partial

import numpy as np
import torch

from newtoncg.data.ngrams.pairs import PairFeatures
from newtoncg.inference.scorers.ngram_pairs import NgramPairScorer
from newtoncg.training.linear.design import Design, DesignFor, arranged
from newtoncg.training.linear.ngrams import choose_support, sparse_design, vocabulary_limits
from newtoncg.training.problem import Problem

logger = logging.getLogger(__name__)

_BLOCKS = 6  # About so many times a vocabulary's size in columns, for each of the two units.


def ngram_pair_designs(problem: Problem) -> DesignFor:
    """The features learn nothing from the targets, so all rows are counted once."""
    pairs, columns = problem.all_rows.texts, problem.objective.columns
    fewest, most = vocabulary_limits(len(pairs), columns)
    features, matrix = PairFeatures.learn(pairs, fewest, most // _BLOCKS)
    logger.info("Kept %s features of pairs.", f"{matrix.shape[1]:,}")
    support = choose_support([matrix], problem.all_rows.targets, columns, len(problem.train.texts))
    scorer_of = partial(NgramPairScorer, features)

    def design(targets: torch.Tensor, order: np.ndarray | None = None) -> Design:
        rows, fitted = arranged(matrix, order), len(targets)
        return sparse_design(rows[:fitted], targets, rows[fitted:], support, scorer_of)

    return design
