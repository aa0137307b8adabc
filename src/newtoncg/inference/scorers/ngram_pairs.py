"""Scoring pairs of texts, as `data.text.pairing` joins them, by n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.pairs import VIEWS, PairFeatures
from newtoncg.inference.scorers.arrays import ArrayHead, ArrayScorer
from newtoncg.storage.model_folder import Parts


@dataclass(frozen=True)
class NgramPairScorer(ArrayScorer):
    """A linear head on what two texts share and how they differ. It runs on the CPU."""

    features: PairFeatures
    head: ArrayHead

    @property
    def kind(self) -> str:
        return "ngram-sparse-pair" if self.head.sparse else "ngram-pair"

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        scores = self.features.rows(texts) @ self.head.weight
        return (scores if isinstance(scores, np.ndarray) else scores.toarray()) + self.head.bias

    def to_parts(self) -> Parts:
        features = self.features
        arrays = self.head.to_arrays() | {"usual": features.usual, "swaps": features.swaps}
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
        head = ArrayHead.from_arrays(arrays)
        return cls(PairFeatures(vocabularies, rarities, arrays["usual"], arrays["swaps"]), head)
