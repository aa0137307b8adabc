"""The scalars of a `NewtonCG` step, all free of units: its damping, clipping and size."""

import math
from dataclasses import dataclass

# ε: the change in loss that a step's second-order term may cause, as a share of the loss.
_LOSS_SHARE = 0.03
_SOLVED_LOSS_SHARE = 0.008
_FULL_BATCH = 60
_LEAST_BATCH_SHARE = 0.4
_STEPS_A_UNIT = 100
_OWN_CURVATURE_SHARE = 0.25
_EXAMPLE_SHARE = 0.2
_LEAST_KAPPA = 0.1
_LARGEST_CHANGE = 0.1
_SMALL_WEIGHT = 0.05
_LONGEST_GRADIENT = 1.3
_HALVING_REVERSALS = 15
_LEAST_ANNEALING = 0.3


def loss_share(solved: bool, terms: float) -> float:
    """ε. Without a solve to damp it, the noise of a small batch needs shorter steps."""
    if solved:
        return _SOLVED_LOSS_SHARE
    return _LOSS_SHARE * min(max(terms / _FULL_BATCH, _LEAST_BATCH_SHARE), 1)


def trusted_size(size: float, weights: float, direction: float) -> float:
    """Cut a step size down for one tensor, given the root mean squares of it and its direction.

    G knows nothing of a saturated unit, a product of two growing layers or a term of the loss
    that was not recognised, so by itself it may allow a step of any length.
    """
    largest = _LARGEST_CHANGE * max(weights, _SMALL_WEIGHT)
    return size if size * direction <= largest else largest / direction


def annealing(reversals: int) -> float:
    """What stands in for a scheduler: shorter steps, the more often they have had to turn back.

    This is the rule of Kesten (1958). Steady progress does not slow down.
    """
    return max((1 + reversals / _HALVING_REVERSALS) ** -0.5, _LEAST_ANNEALING)


@dataclass
class Averages:
    """Running means, each starting at its first value."""

    loss: float | None = None
    first_loss: float | None = None
    gradient_norm: float | None = None
    mean_eigenvalue: float | None = None
    curvature: float | None = None

    def add_loss(self, loss: float) -> None:
        self.loss = _blend(self.loss, loss, 0.9)
        # The first batch may have been an easy one, or the task may have changed since.
        self.first_loss = max(self.first_loss or self.loss, self.loss / 2)

    def clip(self, norm: float) -> float:
        """Take in a gradient's length, and return the factor that cuts it to a usual one."""
        clipped = min(norm, _LONGEST_GRADIENT * (self.gradient_norm or norm))
        self.gradient_norm = _blend(self.gradient_norm, clipped, 0.9)
        return clipped / norm if norm else 1.0

    def add_eigenvalue(self, mean_eigenvalue: float) -> None:
        """Take in trace(M⁻¹G) / examples."""
        self.mean_eigenvalue = _blend(self.mean_eigenvalue, mean_eigenvalue, 0.7)

    def add_curvature(self, curvature: float, steps: int = 1) -> None:
        """Take in the curvature along the direction, last measured `steps` ago.

        Roots are averaged, since one example can raise it a thousandfold.
        """
        root = None if self.curvature is None else math.sqrt(self.curvature)
        self.curvature = _blend(root, math.sqrt(curvature), max(0.8**steps, 0.5)) ** 2

    def ceiling(self) -> float:
        """The most that one example may add to the curvature along a solved direction.

        In an RNN a few examples turn chaotic. They must not stall the steps of all the others.
        """
        return _EXAMPLE_SHARE * (self.curvature or math.inf)

    def damping(self, iterations: int) -> float:
        """λ = κ · mean eigenvalue. CG needs about 1 / √κ as many iterations, so more allow less."""
        kappa = (3 / max(iterations, 3)) ** 2
        return max(kappa, _LEAST_KAPPA) * (self.mean_eigenvalue or 0.0)

    def step_size(self, steps: int, share: float, own_curvature: float = 0.0) -> float:
        """The α at which ½ α² q is this share of the loss.

        q comes from unseen examples, since a solve steers the direction away from the curvature
        of the batch that shaped it. That batch only sets a lower bound. Part of a loss may never
        go, as with noisy or smoothed labels, so it counts as at most half the first loss, falling
        like 1 / steps.
        """
        curvature = max(self.curvature or 0.0, _OWN_CURVATURE_SHARE * own_curvature)
        loss = min(self.loss or 0.0, (self.first_loss or 0.0) / (2 + steps / _STEPS_A_UNIT))
        return math.sqrt(2 * share * loss / curvature) if curvature else 0.0


def _blend(mean: float | None, value: float, decay: float) -> float:
    return value if mean is None else decay * mean + (1 - decay) * value
