"""Scoring pairs of texts, as `data.text.pairing` joins them, by n-grams or a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch

from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.pairs import VIEWS, PairFeatures
from newtoncg.data.text.pairing import sides
from newtoncg.inference.scorers.neural import NeuralScorer
from newtoncg.inference.tensors import as_arrays
from newtoncg.models.linear import Head
from newtoncg.models.network import Network, PairNetwork
from newtoncg.storage.model_folder import Parts


@dataclass(frozen=True)
class NgramPairScorer:
    """A linear head on what two texts share and how they differ. It runs on the CPU."""

    kind: ClassVar[str] = "ngram-pair"

    features: PairFeatures
    head: Head

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        return self.head.logits(self.features.rows(texts))

    def to_parts(self) -> Parts:
        features = self.features
        arrays = as_arrays(self.head._asdict()) | {"usual": features.usual, "swaps": features.swaps}
        for view, vocabulary in enumerate(features.vocabularies):
            arrays[f"{view}.keys"] = vocabulary.keys.view(np.int64)
            arrays[f"{view}.rarities"] = features.rarities[view]
        return Parts({}, arrays)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        arrays = parts.arrays
        vocabularies = [
            Vocabulary(unit, longest, arrays[f"{view}.keys"].view(np.uint64))
            for view, (unit, longest, _) in enumerate(VIEWS)
        ]
        rarities = [arrays[f"{view}.rarities"] for view in range(len(VIEWS))]
        head = Head(torch.from_numpy(arrays["weight"]), torch.from_numpy(arrays["bias"]))
        return cls(PairFeatures(vocabularies, rarities, arrays["usual"], arrays["swaps"]), head)


class NeuralPairScorer(NeuralScorer):
    """A network that reads both texts with one encoder."""

    kind: ClassVar[str] = "neural-pair"
    network_type: ClassVar[type[Network]] = PairNetwork

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return each pair's ids as (time, 2), with -1 after the end of the shorter text."""
        rows = []
        for first, second in zip(*map(super().encode, sides(texts)), strict=True):
            ids = np.full((max(len(first), len(second)), 2), -1)
            ids[: len(first), 0], ids[: len(second), 1] = first, second
            rows.append(ids)
        return rows
