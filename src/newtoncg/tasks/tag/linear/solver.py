"""One regularised CRF, solved a Newton iteration at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from newtoncg.data.tagged.features import Factors
from newtoncg.data.tagged.states import States
from newtoncg.models.crf import Chains, negative_log_likelihood
from newtoncg.models.linear import SparseMatrix
from newtoncg.optim.full_batch import FullBatchNewtonCG

MARGIN = 3.0  # by which a word's right state should beat a wrong one
MISS_MARGIN = 1.5  # more, to beat O: likelihood alone gives far less recall than precision
_LONGEST_CHAIN = 256  # words; the recursions take a step for each word of the longest
_CURVATURE_A_USE = 3e-4  # of a feature, near the optimum, where most words are beyond doubt
_MOST_STEPS = 60


class Weights(NamedTuple):
    """The rows of `features` are those of the sparse features, then those of any vectors."""

    features: Tensor  # (features, states)
    transitions: Tensor  # (states, states)


@dataclass(frozen=True)
class Design:
    """The features and the right states of some sentences' words."""

    factors: Factors
    vectors: Tensor  # (words, width), where the width may be 0
    targets: Sequence[np.ndarray]

    def part(self, sentences: slice) -> "Design":
        starts = np.cumsum([0, *map(len, self.targets)])
        words = slice(*starts[list(sentences.indices(len(self.targets))[:2])])
        factors = Factors(self.factors.sights[words], self.factors.features)
        return Design(factors, self.vectors[words], self.targets[sentences])

    def scores(self, weight: Tensor) -> Tensor:
        sights, features = self.factors
        sparse, dense = weight.split([features.shape[1], self.vectors.shape[1]])
        return torch.from_numpy(sights @ (features @ sparse.numpy())) + self.vectors @ dense


class Solver:
    """Minimises the sentences' softmax-margin loss + ‖w‖² / (2 C), which is convex.

    That loss (Gimpel and Smith, 2010) is the negative log-likelihood after each wrong state's score
    is raised by its margin. A state's weights are its own plus a part that its type's states share.

    A feature's curvature grows with its uses, so each is solved for in a unit that evens that out.
    This spares CG most of its iterations, and moves no optimum. The solver is `done` once a full
    step has lowered the objective by less than the share `tolerance` of it.
    """

    def __init__(
        self, design: Design, states: States, start: Weights | None, c: float, tolerance: float
    ) -> None:
        self._c, self._tolerance, self._vectors = c, tolerance, design.vectors
        self._sights, self._features = map(SparseMatrix, design.factors)
        self._targets = torch.from_numpy(np.concatenate(design.targets))
        lengths = [len(each) for each in design.targets]
        pieces = [
            min(_LONGEST_CHAIN, n - at) for n in lengths for at in range(0, n, _LONGEST_CHAIN)
        ]
        self._chains = Chains(torch.tensor(pieces))
        self._offsets = (
            torch.from_numpy(states.edges(lengths)) + _margins(len(states))[self._targets]
        )
        self._barred, self._sharing = torch.from_numpy(states.transitions()), _sharing(states)

        sights, features = design.factors
        uses = [torch.from_numpy(features.T @ sights.sum(0)), self._vectors.norm(dim=0).square()]
        pair_uses = torch.tensor(len(self._targets) / len(states))
        self._units = [
            (1 / c + _CURVATURE_A_USE * each.float()).rsqrt()
            for each in (torch.cat(uses)[:, None], pair_uses)
        ]
        self._split = [len(each) for each in uses]
        own = [torch.zeros(sum(self._split), len(states)), torch.zeros_like(self._barred)]
        if start:
            own = [start.features @ self._sharing.inverse(), start.transitions]
        self._parameters = [
            (w / unit).requires_grad_() for w, unit in zip(own, self._units, strict=True)
        ]
        self._optimizer = FullBatchNewtonCG(self._parameters, process_group=False)
        self.steps, self.done, self._before = 0, False, 0.0

    def step(self) -> None:
        """Keep CG short at first: the curvature changes too fast for long solves to pay."""
        self._optimizer.param_groups[0]["cg_max_iter"] = min(max(4, self.steps), 12)
        objective = self._optimizer.step(self.objective).item()
        report = self._optimizer.last_step
        assert report is not None
        self.steps += 1
        settled = abs(self._before - objective) <= self._tolerance * objective
        self.done = settled or report.step_size == 0 or self.steps >= _MOST_STEPS
        self._before = objective if report.step_size == 1 else 0.0

    def objective(self) -> Tensor:
        weight, transitions = self._own()
        sparse, dense = weight.split(self._split)
        scores = self._sights @ (self._features @ sparse)
        if len(dense):
            scores = scores + self._vectors @ dense
        scores = torch.addmm(self._offsets, scores, self._sharing)
        loss = negative_log_likelihood(
            scores, transitions + self._barred, self._targets, self._chains
        )
        return (loss + (weight.square().sum() + transitions.square().sum()) / (2 * self._c)).float()

    @torch.no_grad()
    def weights(self) -> Weights:
        weight, transitions = self._own()
        return Weights(weight @ self._sharing, transitions)

    def state_dict(self) -> dict[str, Any]:
        return {
            "parameters": [each.detach() for each in self._parameters],
            "optimizer": self._optimizer.state_dict(),
            "status": [self.steps, self.done, self._before],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for parameter, saved in zip(self._parameters, state["parameters"], strict=True):
            parameter.detach().copy_(saved)
        self._optimizer.load_state_dict(state["optimizer"])
        self.steps, self.done, self._before = state["status"]

    def _own(self) -> list[Tensor]:
        return [each * unit for each, unit in zip(self._parameters, self._units, strict=True)]


def _margins(states: int) -> Tensor:
    """Return a row for each right state. O is the first."""
    margins = MARGIN * (1 - torch.eye(states))
    margins[1:, 0] += MISS_MARGIN
    return margins


def _sharing(states: States) -> Tensor:
    """Return a square root of I + [same type], which stands for a shared weight for each type."""
    same = torch.from_numpy(states.types[:, None] == states.types).float()
    sizes = same.sum(1, keepdim=True)
    return torch.eye(len(states)) + same * ((1 + sizes).sqrt() - 1) / sizes
