"""The features that `ngram` is fitted on for pairs of texts."""

import logging

import numpy as np
import torch

from newtoncg.data.ngrams.pairs import PairFeatures
from newtoncg.inference.scorers.arrays import ArrayHead
from newtoncg.inference.scorers.ngram_pairs import NgramPairScorer, SparseNgramPairScorer
from newtoncg.models.linear import Head
from newtoncg.training.linear.design import Design, DesignFor, arranged
from newtoncg.training.linear.ngrams import choose_support, vocabulary_limits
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

    def scorer(head: Head) -> NgramPairScorer:
        if support:
            weight = support.unpack(head.weight, matrix.shape[1])
            return SparseNgramPairScorer(features, ArrayHead(weight, head.bias.numpy()))
        return NgramPairScorer(features, ArrayHead(head.weight.numpy(), head.bias.numpy()))

    def design(targets: torch.Tensor, order: np.ndarray | None = None) -> Design:
        rows, fitted = arranged(matrix, order), len(targets)
        parts = rows[:fitted], rows[fitted:]
        first, others = support.packed(*parts) if support else parts
        return Design(first, targets, others, scorer)

    return design
