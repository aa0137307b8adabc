"""One regularised CRF, solved a Newton iteration at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.data.tagged.features import Factors
from newtoncg.data.tagged.states import States
from newtoncg.models.crf import Chains, negative_log_likelihood
from newtoncg.models.linear import SparseMatrix
from newtoncg.optim.full_batch import FullBatchNewtonCG
from newtoncg.optim.report import StepReport
from newtoncg.training.linear.solver import NewtonSolver
from newtoncg.training.linear.support import Support

MARGIN = 3.0  # by which a word's right state should beat a wrong one
MISS_MARGIN = 1.5  # more, to beat O: likelihood alone gives far less recall than precision
MANY_STATES = 256  # Past this, each word is fitted alone: transitions cost their number squared.
_LONGEST_CHAIN = 256  # words; the recursions take a step for each word of the longest
_CURVATURE_A_USE = 3e-4  # of a feature, near the optimum, where most words are beyond doubt


class WordFeatures:
    """The first words' sparse features, and then their `vectors`. `uses` counts each one's."""

    def __init__(self, factors: Factors, vectors: Tensor, support: Support | None = None) -> None:
        sights, self._vectors = factors.sights[: len(vectors)], vectors
        uses = factors.features.T @ sights.sum(0)
        self._factors: list[Any] = [SparseMatrix(factors.features), SparseMatrix(sights)]
        if support:
            packed, _ = support.matrices(matrix := sights @ factors.features, matrix[:0])
            self._factors = [packed]
            uses = np.pad(uses[support.common], (0, packed.shape[1] - len(support.common)))
        self.uses = torch.cat([torch.from_numpy(uses).float(), vectors.norm(dim=0).square()])

    def __matmul__(self, weight: Tensor) -> Tensor:
        scores, dense = weight.split([len(weight) - (width := self._vectors.shape[1]), width])
        for factor in self._factors:
            scores = factor @ scores
        return scores + self._vectors @ dense if width else scores


class CrfSolver(NewtonSolver):
    """Minimises the sentences' softmax-margin loss + ‖w‖² / (2 C), which is convex.

    That loss (Gimpel and Smith, 2010) is the negative log-likelihood after each wrong state's score
    is raised by its margin. The scores are the features times the weights, and then `shared`.

    A feature's curvature grows with its `uses`, so each is solved for in a unit that evens it out.
    This spares CG most of its iterations, and moves no optimum. The solver is `done` once a full
    step has lowered the objective by less than the share `tolerance` of it.
    """

    most_steps, most_products = 60, 12

    def __init__(
        self,
        features: WordFeatures,
        targets: np.ndarray,
        lengths: Sequence[int],
        states: States,
        start: tuple[Tensor, Tensor] | None,
        c: float,
        tolerance: float,
    ) -> None:
        self._features, self._states, self._c, self._tolerance = features, states, c, tolerance
        pieces = [
            min(_LONGEST_CHAIN, n - at) for n in lengths for at in range(0, n, _LONGEST_CHAIN)
        ]
        self._targets, self._chains = torch.from_numpy(targets), Chains(torch.tensor(pieces))
        margins = MARGIN * (1 - torch.eye(len(states)))  # A row for each right state.
        margins[1:, 0] += MISS_MARGIN
        self._offsets = torch.from_numpy(states.edges(lengths)) + margins[self._targets]
        self._mask = torch.from_numpy(states.transitions())
        counts = features.uses[:, None], torch.tensor(len(targets) / len(states))
        self._units = [(1 / c + _CURVATURE_A_USE * each).rsqrt() for each in counts]
        start = start or (torch.zeros(len(counts[0]), len(states)), torch.zeros_like(self._mask))
        scaled = [(w / unit).requires_grad_() for w, unit in zip(start, self._units, strict=True)]
        super().__init__(scaled, FullBatchNewtonCG(scaled, process_group=False))

    @torch.no_grad()
    def weights(self) -> tuple[Tensor, Tensor]:
        """Return those of the features, as (features, states), and the transitions."""
        return self._parameters[0] * self._units[0], self._parameters[1] * self._units[1]

    def _settled(self, objective: float, report: StepReport) -> bool:
        return abs(self._before - objective) <= self._tolerance * objective

    def _words_alone(self, scores: Tensor, offsets: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(shared(scores, self._states) + offsets, targets, reduction="sum")

    def _loss(self) -> Tensor:
        weight, transitions = map(torch.mul, self._parameters, self._units)
        scores, states = self._features @ weight, self._states
        if len(states) > MANY_STATES:  # In chunks, whose temporary tensors take little memory.
            chunks = (each.split(256) for each in (scores, self._offsets, self._targets))
            loss = torch.stack(list(map(self._words_alone, *chunks))).sum()
        else:
            scores, allowed = shared(scores, states) + self._offsets, transitions + self._mask
            loss = negative_log_likelihood(scores, allowed, self._targets, self._chains)
        return (loss + (weight.square().sum() + transitions.square().sum()) / (2 * self._c)).float()


def shared(scores: Tensor, states: States) -> Tensor:
    """Multiply by a square root of I + [same type], which stands for a shared weight a type."""
    groups = np.unique(states.types, return_inverse=True, return_counts=True)
    types, sizes = map(torch.from_numpy, groups[1:])
    factors = ((1 + sizes).sqrt() - 1) / sizes
    if len(states) <= MANY_STATES:
        return scores @ (torch.eye(len(states)) + (types[:, None] == types) * factors[types])
    sums = scores.new_zeros(len(scores), len(sizes)).index_add(1, types, scores)
    return scores + (sums * factors).index_select(1, types)
