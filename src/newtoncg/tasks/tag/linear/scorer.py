"""The `crf` model, and `pretrained`, which also reads a frozen encoder's vector for each word."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from newtoncg.data.tagged.features import find_features
from newtoncg.inference.scorers.arrays import ArrayHead, weight_arrays, weight_in
from newtoncg.storage.model_folder import Parts

_FEATURES = "features.json"


@dataclass(frozen=True)
class CrfScorer:
    """`index` maps a feature's name to its row of `weight`. Only the encoder leaves the CPU."""

    index: dict[str, int]
    weight: Any  # An array or, for very many states, a CSR matrix.
    transitions: np.ndarray
    encoder: Any = None
    head: ArrayHead | None = None

    @property
    def kind(self) -> str:
        return "pretrained" if self.head else "crf"

    def scores(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        sights, features = find_features(sentences, self.index)
        if sparse.issparse(self.weight):
            scores = (sights @ features @ self.weight).toarray()
        else:
            scores = sights @ (features @ self.weight)
        if self.head:
            from newtoncg.inference.scorers.pretrained import word_vectors  # It needs an extra.

            vectors = word_vectors(self.encoder, sentences)
            scores += (vectors @ vectors.new_tensor(self.head.weight)).numpy() + self.head.bias
        return scores

    def to_parts(self) -> Parts:
        parts = self.encoder.to_parts({}) if self.head else Parts({}, {})
        own = weight_arrays(self.weight) | {"transitions": self.transitions}
        if self.head:
            own |= {"vectors.weight": self.head.weight, "vectors.bias": self.head.bias}
        names = json.dumps(list(self.index)).encode()
        return Parts(parts.config, parts.arrays | own, parts.files | {_FEATURES: names})

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        names, arrays = json.loads(parts.files[_FEATURES]), parts.arrays
        index = {name: row for row, name in enumerate(names)}
        crf = cls(index, weight_in(arrays, len(arrays["transitions"])), arrays["transitions"])
        if "vectors.weight" not in arrays:
            return crf
        from newtoncg.inference.scorers.encoder import Encoder  # It needs an extra.

        head = ArrayHead(arrays["vectors.weight"], arrays["vectors.bias"])
        return replace(crf, encoder=Encoder.from_parts(parts, device), head=head)
