"""The scalars of a `NewtonCG` step, all free of units: its iterations, damping and size."""

import math
from dataclasses import dataclass, replace

# ε: the change in loss that a step's second-order term may cause, as a share of the loss.
_LOSS_SHARE = 0.006
_OWN_CURVATURE_SHARE = 0.25
_FEW_ITERATIONS = 3
_CHEAP_SPEEDUP = 32
_LEAST_KAPPA = 0.1
_LARGEST_CHANGE = 0.1
_SMALL_WEIGHT = 0.1


def trusted_size(size: float, weights: float, direction: float) -> float:
    """Cut a step size down for one tensor, given the root mean squares of it and its direction.

    G knows nothing of a saturated unit, a product of two growing layers or a term of the loss
    that was not recognised, so by itself it may allow a step of any length.
    """
    largest = _LARGEST_CHANGE * max(weights, _SMALL_WEIGHT)
    return size if size * direction <= largest else largest / direction


def affordable_iterations(speedup: float) -> int:
    """Solve twice as far where a product is a small part of a pass, as it is on long texts."""
    return _FEW_ITERATIONS * (2 if speedup >= _CHEAP_SPEEDUP else 1)


@dataclass(frozen=True)
class Averages:
    """Running means, each starting at its first value."""

    loss: float | None = None
    mean_eigenvalue: float | None = None
    curvature: float | None = None

    def with_eigenvalue(self, mean_eigenvalue: float) -> "Averages":
        """Take in trace(M⁻¹G) / examples."""
        return replace(self, mean_eigenvalue=_blend(self.mean_eigenvalue, mean_eigenvalue, 0.7))

    def with_batch(self, loss: float, unseen_curvature: float) -> "Averages":
        """Take in the loss, and dᵀG d for a direction d that this batch had no part in."""
        return replace(
            self,
            loss=_blend(self.loss, loss, 0.9),
            curvature=_blend(self.curvature, unseen_curvature, 0.8),
        )

    def damping(self, iterations: int) -> float:
        """λ = κ · mean eigenvalue. CG needs about 1 / √κ as many iterations, so more allow less."""
        kappa = (_FEW_ITERATIONS / max(iterations, _FEW_ITERATIONS)) ** 2
        return max(kappa, _LEAST_KAPPA) * (self.mean_eigenvalue or 0.0)

    def step_size(self, own_curvature: float) -> float:
        """The α at which ½ α² q is a fixed share of the loss.

        q comes from unseen examples, since the solve has steered the direction away from the
        curvature of the batch that shaped it. That batch only sets a lower bound.
        """
        curvature = max(self.curvature or 0.0, _OWN_CURVATURE_SHARE * own_curvature)
        return math.sqrt(2 * _LOSS_SHARE * (self.loss or 0.0) / curvature) if curvature else 0.0


def _blend(mean: float | None, value: float, decay: float) -> float:
    return value if mean is None else decay * mean + (1 - decay) * value
