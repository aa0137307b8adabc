"""Line-search Newton-CG for one fixed objective."""

import math
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from newtoncg.optim.base import SecondOrderOptimizer, all_finite
from newtoncg.optim.cg import conjugate_gradient
from newtoncg.optim.closures.hessian import Hessian, evaluate
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, StepReport

_SUFFICIENT_DECREASE = 1e-4
_MAX_HALVINGS = 50


class FullBatchNewtonCG(SecondOrderOptimizer):
    """Newton's method for one fixed, twice-differentiable objective.

    A step minimises f(w) = closure() + weight_decay / 2 · ‖w‖² a little further:

    1. Solve H p = -g by CG until the residual is at most η ‖g‖, with the forcing term
       η = min(0.5, max(√s, eps / s)) and s = ‖g‖ / the longest gradient so far. So CG does not
       chase rounding. It stops at a direction of negative curvature; at its first, p = -g.
    2. Halve t from 1 until f(w + t p) ≤ f(w) + 10⁻⁴ t gᵀp, and move there.

    `step` returns f before the move.

    Args:
        params: Parameters, or groups of them.
        weight_decay: The strength of the penalty. It may vary by group.
        cg_max_iter: The most Hessian products in a step.
        process_group: The ranks that share the data: None for all, False for no sharing.

    Example:
        >>> import torch
        >>> from newtoncg import FullBatchNewtonCG
        >>> w = torch.tensor([-1.2, 1.0], requires_grad=True)
        >>> optimizer = FullBatchNewtonCG([w])
        >>> for _ in range(100):
        ...     loss = optimizer.step(lambda: (1 - w[0]) ** 2 + 100 * (w[1] - w[0] ** 2) ** 2)
        >>> [round(value, 3) for value in w.tolist()]
        [1.0, 1.0]
    """

    _shared = ("cg_max_iter",)
    _first_run = MappingProxyType({"longest_gradient": 0.0})

    def __init__(
        self,
        params: ParamsT,
        weight_decay: float = 0.0,
        *,
        cg_max_iter: int = 250,
        process_group: Group = None,
    ) -> None:
        defaults = {"weight_decay": weight_decay, "cg_max_iter": cg_max_iter}
        super().__init__(params, defaults, process_group)

    def _step(
        self, runner: Runner, ranks: Ranks, groups: list[dict[str, Any]]
    ) -> tuple[float, StepReport]:
        hessian = Hessian(runner, ranks)
        space = hessian.space
        decays = [(space.span(i), d) for i, g in enumerate(groups) if (d := g["weight_decay"])]

        def penalty(weights: Tensor) -> float:
            return sum(d / 2 * float(weights[span].square().sum()) for span, d in decays)

        def add_decay(out: Tensor, vector: Tensor) -> Tensor:
            for span, decay in decays:
                out[span].add_(vector[span], alpha=decay)
            return out

        start = space.weights()
        value = hessian.loss + penalty(start)
        gradient = add_decay(hessian.gradient, start)
        length = math.sqrt(gradient.dot(gradient))
        skipped = StepReport(exit_reason=ExitReason.NON_FINITE, skipped=True)
        if not all_finite(value, length):
            return value, skipped
        if length == 0:
            return value, StepReport(exit_reason=ExitReason.CONVERGED, gradient_norm=0.0)

        longest = max(length, self._run["longest_gradient"])
        eps, share = torch.finfo(start.dtype).eps, length / longest
        solution = conjugate_gradient(
            lambda v: add_decay(hessian.matvec(v), v),
            -gradient,
            max_iter=groups[0]["cg_max_iter"],
            tolerance=min(0.5, max(math.sqrt(share), eps / share)) * length,
        )
        if not all_finite(solution.x):
            return value, skipped
        slope = float(gradient.dot(solution.x))
        descends = slope < 0
        direction, slope = (solution.x, slope) if descends else (-gradient, -(length**2))

        def value_at(size: float) -> float:
            weights = start.add(direction, alpha=size)
            space.assign(weights)
            return evaluate(runner, ranks) + penalty(weights)

        size = 0.0
        try:
            size = _backtrack(value_at, value, slope, eps)
        finally:
            if not size:
                space.assign(start)
        if size:
            self._run["longest_gradient"] = longest
        return value, StepReport(
            cg_iterations=solution.iterations,
            exit_reason=solution.reason if size else ExitReason.NO_DECREASE,
            step_size=size,
            skipped=not size,
            fallback_fraction=float(not descends),
            gradient_norm=length,
        )


def _backtrack(value_at: Callable[[float], float], value: float, slope: float, eps: float) -> float:
    """Return the first of 1, ½, ¼, … that meets Armijo's condition, or 0."""
    # Near the optimum the decrease drowns in the value's rounding error, though the Newton step
    # still shrinks the gradient.
    rounding = 4 * eps * abs(value)
    for halvings in range(_MAX_HALVINGS):
        size = 0.5**halvings
        if -math.inf < value_at(size) <= value + _SUFFICIENT_DECREASE * size * slope + rounding:
            return size
        if -size * slope <= rounding:
            break
    return 0.0
