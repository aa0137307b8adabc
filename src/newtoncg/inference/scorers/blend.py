"""A weighted sum of other scorers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np

from newtoncg.inference.scorers.arrays import ArrayScorer, per_class
from newtoncg.inference.scorers.scorer import KINDS, scores_of, takes_pairs
from newtoncg.storage.model_folder import Parts


@dataclass(frozen=True)
class Blend:
    """The `members` are of its `kinds`. Their arrays and files are stored under their number."""

    kinds: ClassVar[Mapping[str, str]]

    members: Sequence[Any]
    weights: Sequence[float]

    def to_parts(self) -> Parts:
        whole = Parts({"members": []}, {})
        for n, (member, weight) in enumerate(zip(self.members, self.weights, strict=True)):
            parts = member.to_parts()
            whole.config["members"] += [{"kind": member.kind, "weight": weight, **parts.config}]
            whole.arrays.update({f"{n}.{name}": each for name, each in parts.arrays.items()})
            whole.files.update({f"{n}.{name}": each for name, each in parts.files.items()})
        return whole

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        members, weights = [], [config["weight"] for config in parts.config["members"]]
        for n, config in enumerate(map(dict, parts.config["members"])):
            kind, _, own = config.pop("kind"), config.pop("weight"), f"{n}."
            member = Parts(config, _under(own, parts.arrays), _under(own, parts.files))
            members.append(resolve_name(cls.kinds[kind]).from_parts(member, device))
        if not all(0 <= weight < math.inf for weight in weights):
            raise ValueError("a blend's weights must be numbers from 0")
        return cls(members, weights)


class BlendScorer(Blend, ArrayScorer):
    kinds = KINDS

    @property
    def kind(self) -> str:
        return "blend-pair" if takes_pairs(self.members[0]) else "blend"

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        return mixed([scores_of(member, texts) for member in self.members], self.weights)


def _under(prefix: str, named: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): named[name] for name in named if name.startswith(prefix)}


def mixed(scores: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """For two classes, a linear model has one column where a network has two."""
    if len({each.shape[1] for each in scores}) > 1:
        scores = list(map(per_class, scores))
    return np.sum([weight * each for weight, each in zip(weights, scores, strict=True)], axis=0)
