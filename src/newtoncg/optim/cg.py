"""Truncated, preconditioned conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.report import ExitReason

Operator = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Solution:
    x: Tensor
    iterations: int
    reason: ExitReason


def conjugate_gradient(
    matvec: Operator,
    b: Tensor,
    *,
    max_iter: int,
    tolerance: float | Tensor,
    precondition: Operator | None = None,
    add_metric: bool = False,
    definite: bool = True,
) -> Solution:
    """Solve A x = b from zero.

    Args:
        matvec: v ↦ A v, for a symmetric A. The result is overwritten.
        b: The right-hand side.
        max_iter: The most products to take.
        tolerance: Stop once the residual's Euclidean length is at most this.
        precondition: r ↦ M⁻¹ r, for a positive definite M.
        add_metric: Solve (A + M) x = b instead. M is never applied: M p follows the same
            recurrence as the search direction p.
        definite: Stop before a direction whose curvature is not positive. Otherwise only
            a curvature of exactly zero, which cannot be divided by, stops the solve.
    """
    interval = _poll_interval(b.device)
    x, residual, direction = torch.zeros_like(b), b.clone(), torch.zeros_like(b)
    metric_direction = torch.zeros_like(b) if add_metric else None
    previous = b.new_ones(())
    iterations = b.new_zeros((), dtype=torch.long)
    converged = b.dot(b) <= tolerance**2
    active = ~converged

    for index in range(max_iter):
        if (index + 1) % interval == 0 and not active:
            break
        scaled = residual if precondition is None else precondition(residual)
        energy = residual.dot(scaled)
        beta = torch.where(active, energy / previous, 0)
        torch.addcmul(scaled, direction, beta, out=direction)
        del scaled  # each vector here is as large as the model

        product = matvec(direction)
        if metric_direction is not None:
            product += torch.addcmul(residual, metric_direction, beta, out=metric_direction)
        curvature = direction.dot(product)
        # NaN passes both tests, and so reaches x, where the caller sees it.
        active = active & ~(curvature <= 0 if definite else curvature == 0)
        alpha = torch.where(active, energy / curvature, 0)
        x.addcmul_(direction, alpha)
        residual.addcmul_(product, alpha, value=-1)
        del product

        previous = energy
        iterations += active
        converged = residual.dot(residual) <= tolerance**2
        active = active & ~converged & ~curvature.isnan()

    if converged:
        return Solution(x, int(iterations), ExitReason.CONVERGED)
    reason = ExitReason.MAX_ITERATIONS if active else ExitReason.NEGATIVE_CURVATURE
    return Solution(x, int(iterations), reason)


def _poll_interval(device: torch.device) -> int:
    """Reading a flag makes the host wait for an accelerator, so there a long solve seldom looks
    whether it has ended, and a short one never. Iterations after the end change nothing."""
    return 1 if device.type == "cpu" else 16
