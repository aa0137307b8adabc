"""Where a step goes and how far: along M⁻¹ times momentum, or along a damped Newton direction."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.cg import conjugate_gradient
from newtoncg.optim.curvature.gauss_newton import GaussNewton
from newtoncg.optim.report import ExitReason
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.entries import Entry, root_mean_squares
from newtoncg.optim.step.intake import Intake
from newtoncg.optim.step.metric import Bundle, moment_decay
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.step.size import Sizes
from newtoncg.optim.step.stack import rotate_
from newtoncg.optim.step.update import decay_, move_


@dataclass(frozen=True)
class Outcome:
    """What a direction reports of its step. `size` is before `lr` and annealing."""

    size: float
    iterations: int = 0
    reason: ExitReason = ExitReason.MAX_ITERATIONS
    damping: float = 0.0


def size_of(entry: Entry, sizes: Sizes) -> float:
    """A tensor that no probe has met yet stands still, since its sensitivity is unknown."""
    if entry.state.get("head"):
        return sizes.head
    pace = entry.state.get("pace", 0.0)
    if entry.state.get("table"):
        return min(sizes.body, CONSTANTS.longest_table) * pace
    return min(sizes.body * pace, CONSTANTS.longest)


class Unsolved:
    """d = M⁻¹m, with m the running mean of the gradients. Probes have set its size."""

    def __init__(
        self, bundles: Iterable[Bundle], intake: Intake, entries: list[Entry], sizes: Sizes
    ) -> None:
        self._bundles, self._intake, self._entries, self._sizes = bundles, intake, entries, sizes

    def follow(self, annealing: float) -> Outcome:
        decay_(self._entries, self._intake.finite)
        for bundle in self._bundles:
            entries = bundle.entries
            sizes = [float(e.group["lr"]) * annealing * size_of(e, self._sizes) for e in entries]
            bundle.advance(self._intake, sizes)
        return Outcome(self._sizes.body)


class Solved:
    """(M + G / λ) d = β M d₀ + (1 - β) g, solved from β d₀, where d₀ is the last direction.

    So d₀ is damped by the new batch's curvature too, as in SPRING (Goldshlager et al., 2024):
    momentum builds up only where the loss stays flat. Products with G also set the step's size.
    """

    def __init__(
        self,
        bundles: Iterable[Bundle],
        intake: Intake,
        entries: list[Entry],
        system: GaussNewton,
        progress: Progress,
        iterations: int,
        toy: bool,
    ) -> None:
        """`entries` are those of the system's space, in its order."""
        self._bundles, self._intake, self._entries = bundles, intake, entries
        self._system, self._progress, self._iterations = system, progress, iterations
        self._space = system.space
        self._divergence = CONSTANTS.toy_divergence if toy else CONSTANTS.solved_divergence

    def follow(self, annealing: float) -> Outcome:
        for bundle in self._bundles:
            bundle.advance(self._intake, None)
        system, sensitivity = self._system, self._progress.sensitivity
        age = self._progress.steps - self._progress.planner.since
        inverse = self._inverse()
        damping = self._damping(inverse)
        last = self._gather("direction") if age else self._space.zeros()
        if age:  # measured on examples that had no part in that direction
            sensitivity.add_solved(system.divergence(last, sensitivity.ceiling()))

        decay, scale = CONSTANTS.solved_momentum, 1 / damping if damping else 0.0
        fresh = (1 - decay) / (1 - decay ** (age + 1))
        residual = system.gradient * (self._intake.scale * fresh)
        if age:
            residual.sub_(system.matvec(last), alpha=(1 - fresh) * scale)
        solution = conjugate_gradient(
            lambda vector: system.matvec(vector).mul_(scale),
            residual,
            max_iter=self._iterations,
            tolerance=torch.finfo(self._space.dtype).eps ** 0.5 * residual.norm(),
            precondition=lambda v: self._rotate_(self._rotate_(v.clone()).mul_(inverse), True),
            add_metric=True,
        )
        direction = solution.x.add_(last, alpha=1 - fresh)

        own = system.divergence(direction)
        if not math.isfinite(own + damping):
            sensitivity.solved = self._progress.eigenvalue = None
            return Outcome(0.0, reason=ExitReason.NON_FINITE)
        if not age:
            sensitivity.solved = math.sqrt(own)
        size = sensitivity.solved_size(own, self._divergence)
        decay_(self._entries, self._intake.finite)  # only now: a product may read the weights
        self._move(direction, size, annealing)
        return Outcome(size, solution.iterations, solution.reason, damping)

    def _gather(self, name: str) -> Tensor:
        return self._space.gather(entry.state.get(name) for entry in self._entries)

    def _inverse(self) -> Tensor:
        """M⁻¹, in the basis where it is diagonal. A table keeps its pace, which is its scale."""
        inverse = self._gather("second_moment")
        blocks = self._space.blocks(inverse)
        for entry, block in zip(self._entries, blocks, strict=True):
            block /= 1 - moment_decay(entry) ** entry.state["step"]
        inverse.sqrt_().add_(self._intake.floor).reciprocal_()
        for entry, block in zip(self._entries, blocks, strict=True):
            if entry.state.get("table"):
                (size,) = root_mean_squares([entry.read(entry.param)])
                block *= max(size / CONSTANTS.small_weight, 1)
        return inverse

    def _rotate_(self, vector: Tensor, back: bool = False) -> Tensor:
        for entry, index in zip(self._entries, self._space.rows, strict=True):
            bases = entry.state.get("left_basis"), entry.state.get("right_basis")
            if entry.rows is None and any(basis is not None for basis in bases):
                rotate_(self._space.block(vector, index).flatten(1), *bases, back)
        return vector

    def _damping(self, inverse: Tensor) -> float:
        """λ = κ · mean eigenvalue. CG needs about 1 / √κ as many iterations, so more allow less."""
        progress = self._progress
        sample = self._rotate_(self._system.sample(seed=progress.steps))
        eigenvalue = float(sample.square_().dot(inverse)) / self._system.examples
        mean = eigenvalue if progress.eigenvalue is None else progress.eigenvalue
        progress.eigenvalue = 0.7 * mean + 0.3 * eigenvalue
        return max((3 / max(self._iterations, 3)) ** 2, 0.1) * progress.eigenvalue

    def _move(self, direction: Tensor, size: float, annealing: float) -> None:
        entries, moves = self._entries, self._space.blocks(direction)
        scales = root_mean_squares([entry.read(entry.param) for entry in entries] + moves)
        sizes = []
        for entry, move, weights, length in zip(
            entries, moves, scales, scales[len(entries) :], strict=False
        ):
            entry.store("direction", move)
            largest = CONSTANTS.largest_change * max(weights, 0.05)
            trusted = size if size * length <= largest else largest / length
            sizes.append(float(entry.group["lr"]) * annealing * trusted)
        move_(entries, moves, sizes)
