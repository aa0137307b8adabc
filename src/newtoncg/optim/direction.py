"""Where a `NewtonCG` step goes: along a damped Newton direction, or along M⁻¹ times momentum."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.cg import conjugate_gradient
from newtoncg.optim.curvature.gauss_newton import GaussNewton
from newtoncg.optim.curvature.space import Space
from newtoncg.optim.metric import Metric, State
from newtoncg.optim.report import ExitReason

_MOMENTUM = 0.9
_SOLVED_MOMENTUM = 0.8
MEMORIES = ("direction", "momentum")  # where a state holds the one or the other


@dataclass(frozen=True)
class Direction:
    """
    Attributes:
        vector: The direction d.
        move: What the weights move along: d, but for some tables.
        slope: Has the sign of the gradient's product with the previous direction.
        memory: What the next step needs of this one, and its name in the state.
    """

    vector: Tensor
    move: Tensor
    slope: Tensor
    memory: tuple[str, Tensor]
    iterations: int = 0
    reason: ExitReason = ExitReason.MAX_ITERATIONS


def previous(space: Space, states: Sequence[State], metric: Metric, solved: bool) -> Tensor:
    """The last step's direction, as the batch of this one had no part in it."""
    if solved:
        return space.gather([state.get("direction") for state in states])
    momentum = space.gather([state.get("momentum") for state in states])
    return metric.rotate_(momentum.mul_(metric.inverse), back=True)


def solved(
    system: GaussNewton, metric: Metric, last: Tensor, damping: float, max_iter: int, age: int
) -> Direction:
    """Solve (M + G / λ) d = β M d₀ + (1 - β) g, starting from β d₀.

    So the old direction d₀ is damped by the new batch's curvature too, as in SPRING (Goldshlager
    et al., 2024): momentum builds up only where the loss stays flat.
    """
    fresh = _newest_share(_SOLVED_MOMENTUM, age)
    scale = 1 / damping if damping else 0.0
    residual = system.gradient * fresh
    if age:
        residual.sub_(system.matvec(last), alpha=(1 - fresh) * scale)
    solution = conjugate_gradient(
        lambda vector: system.matvec(vector).mul_(scale),
        residual,
        max_iter=max_iter,
        tolerance=torch.finfo(system.space.dtype).eps ** 0.5 * residual.norm(),
        precondition=metric.solve,
        add_metric=True,
    )
    vector = solution.x.add_(last, alpha=1 - fresh)
    slope = system.gradient.dot(last)
    memory = "direction", vector
    return Direction(vector, vector, slope, memory, solution.iterations, solution.reason)


def unsolved(space: Space, states: Sequence[State], metric: Metric, age: int) -> Direction:
    """d = M⁻¹m, with m the running mean of the gradients."""
    momentum = space.gather([state.get("momentum") for state in states])
    scaled = metric.rotated * metric.inverse
    slope = scaled.dot(momentum)
    momentum.lerp_(metric.rotated, _newest_share(_MOMENTUM, age))
    vector = metric.rotate_(momentum * metric.inverse, back=True)
    move = vector.clone() if space.tables else vector
    for index in space.tables:
        # A row stands still until it is read again, so momentum would hold most of its step back.
        space.block(move, index).copy_(space.block(scaled, index))
    return Direction(vector, move, slope, ("momentum", momentum))


def _newest_share(decay: float, age: int) -> float:
    """The weight of the newest value in a running mean that has seen `age` others."""
    return (1 - decay) / (1 - decay ** (age + 1))
