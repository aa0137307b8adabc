"""Scoring pairs of texts, as `data.text.pairing` joins them, by a network."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from newtoncg.data.text.pairing import sides
from newtoncg.inference.scorers.neural import NeuralScorer, Windows
from newtoncg.models.network import Network, PairNetwork


class NeuralPairScorer(NeuralScorer):
    """A network that reads both texts with one encoder."""

    kind: ClassVar[str] = "neural-pair"
    network_type: ClassVar[type[Network]] = PairNetwork

    def encode(self, texts: Sequence[str]) -> Windows:
        """Return each pair's ids as (time, 2), with -1 after the end of the shorter text."""
        rows = []
        for (first,), (second,) in zip(*map(super().encode, sides(texts)), strict=True):
            ids = np.full((max(len(first), len(second)), 2), -1)
            ids[: len(first), 0], ids[: len(second), 1] = first, second
            rows.append([ids])
        return rows
