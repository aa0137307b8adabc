"""Scoring pairs of texts, as `data.text.pairing` joins them, by a network."""

from typing import ClassVar

from newtoncg.inference.scorers.neural import NeuralScorer
from newtoncg.models.network import Network, PairNetwork


class NeuralPairScorer(NeuralScorer):
    """A network that reads both texts with one encoder."""

    kind: ClassVar[str] = "neural-pair"
    network_type: ClassVar[type[Network]] = PairNetwork
