"""The features that `ngram` is fitted on for pairs of texts."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from newtoncg.data.ngrams.pairs import PairFeatures
from newtoncg.inference.scorers.arrays import ArrayHead
from newtoncg.inference.scorers.ngram_pairs import NgramPairScorer
from newtoncg.models.linear import Head
from newtoncg.training.linear.design import Design, DesignFor, arranged
from newtoncg.training.linear.ngrams import vocabulary_limits

logger = logging.getLogger(__name__)

_BLOCKS = 6  # About so many times a vocabulary's size in columns, for each of the two units.


def ngram_pair_designs(pairs: Sequence[str], columns: int) -> DesignFor:
    """The features learn nothing from the targets, so all rows are counted once."""
    fewest, most = vocabulary_limits(len(pairs), columns)
    features, matrix = PairFeatures.learn(pairs, fewest, most // _BLOCKS)
    logger.info("Kept %s features of pairs.", f"{matrix.shape[1]:,}")

    def scorer(head: Head) -> NgramPairScorer:
        return NgramPairScorer(features, ArrayHead(head.weight.numpy(), head.bias.numpy()))

    def design(targets: torch.Tensor, order: np.ndarray | None = None) -> Design:
        rows, fitted = arranged(matrix, order), len(targets)
        return Design(rows[:fitted], targets, rows[fitted:], scorer)

    return design
