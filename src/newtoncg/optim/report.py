"""What a step says about itself."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Path = Literal["cached", "autodiff"]


class ExitReason(StrEnum):
    """Why the solve ended, or why its result was not used."""

    MAX_ITERATIONS = "max_iterations"
    CONVERGED = "converged"
    NEGATIVE_CURVATURE = "negative_curvature"
    NO_DECREASE = "no_decrease"
    NON_FINITE = "non_finite"


@dataclass(frozen=True, kw_only=True)
class StepReport:
    """An optimizer's `last_step`.

    Attributes:
        cg_iterations: CG iterations, summed over the step's solves.
        exit_reason: Why CG stopped, or why the step was skipped.
        step_size: The factor on the direction; for `NewtonCG`, its mean in the first group.
        path: How curvature products were computed.
        skipped: Whether weights and state were left as they were.
        fallback_fraction: The share of solves that the gradient replaced.
        gradient_norm: The gradient's length before the step; NaN if there was none.
        damping: λ for `NewtonCG`, τ for `ClassicNewtonCG`.
    """

    cg_iterations: int = 0
    exit_reason: ExitReason
    step_size: float = 0.0
    path: Path = "autodiff"
    skipped: bool = False
    fallback_fraction: float = 0.0
    gradient_norm: float = float("nan")
    damping: float = 0.0
