"""The `crf` model: a weight for each feature and state, and for each pair of states."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch

from newtoncg.data.tagged.features import find_features
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.storage.model_folder import Parts

_FEATURES = "features.json"


@dataclass(frozen=True)
class CrfScorer:
    """`index` maps a feature's name to its row of `weight`, in order. It runs on the CPU."""

    kind: ClassVar[str] = "crf"

    index: dict[str, int]
    weight: torch.Tensor
    transitions: torch.Tensor

    def scores(self, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
        sights, features = find_features(sentences, self.index)
        return torch.from_numpy(sights @ (features @ self.weight.numpy()))

    def to_parts(self) -> Parts:
        arrays = as_arrays({"weight": self.weight, "transitions": self.transitions})
        return Parts({}, arrays, {_FEATURES: json.dumps(list(self.index)).encode()})

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        names, tensors = json.loads(parts.files[_FEATURES]), as_tensors(parts.arrays)
        index = {name: row for row, name in enumerate(names)}
        return cls(index, tensors["weight"], tensors["transitions"])
