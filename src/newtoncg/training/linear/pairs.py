"""The features that `ngram` is fitted on for pairs of texts."""

import logging
from collections.abc import Sequence

import torch

from newtoncg.data.ngrams.pairs import PairFeatures
from newtoncg.inference.scorers.arrays import ArrayHead
from newtoncg.inference.scorers.ngram_pairs import NgramPairScorer
from newtoncg.models.linear import Head, SparseMatrix
from newtoncg.training.linear.ngrams import vocabulary_limits
from newtoncg.training.linear.search import Design, DesignFor

logger = logging.getLogger(__name__)

_BLOCKS = 6  # About so many times a vocabulary's size in columns, for each of the two units.


def ngram_pair_designs(pairs: Sequence[str], columns: int) -> DesignFor:
    """The features learn nothing from the targets, so all rows are counted once."""
    fewest, most = vocabulary_limits(len(pairs), columns)
    features, matrix = PairFeatures.learn(pairs, fewest, most // _BLOCKS)
    logger.info("Kept %s features of pairs.", f"{matrix.shape[1]:,}")

    def scorer(head: Head) -> NgramPairScorer:
        return NgramPairScorer(features, ArrayHead(head.weight.numpy(), head.bias.numpy()))

    def design(targets: torch.Tensor) -> Design:
        rows = len(targets)
        return Design(SparseMatrix(matrix[:rows]), targets, matrix[rows:], scorer)

    return design
