"""Watching `lr`: a stand-in for a missing scheduler, and a warning of AdamW's rates."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from newtoncg.optim.step.constants import CONSTANTS

_ADAMW_RATES = 0.02  # Those in use lie below this.
_CALLS_IN_A_STEP = 7


@dataclass
class Schedule:
    """
    Attributes:
        rate: The largest `lr` of any group in the last step.
        peak: The largest of those so far.
        scheduled: Whether something has ever scheduled `lr`.
        free_steps: The steps before that.
        warned: Whether the user has been told that `lr` is too low.
    """

    rate: float | None = None
    peak: float = 0.0
    scheduled: bool = False
    free_steps: int = 0
    warned: bool = False

    def advance(self, groups: Sequence[dict[str, Any]]) -> float:
        """Take in this step's rates, and return the factor that stands in for a scheduler."""
        rate = max(float(group["lr"]) for group in groups)
        self.peak = max(self.peak, rate)
        attached = "initial_lr" in groups[0]  # as PyTorch's schedulers note
        if self.rate is not None and rate <= self.rate:  # so, past any warm-up
            planned = (float(g.get("max_lr", g.get("initial_lr", 0))) for g in groups)
            self.check(max(self.peak, *planned), _CALLS_IN_A_STEP)
        self.scheduled |= attached or self.rate not in (None, rate)
        factor = (1 + self.free_steps / CONSTANTS.annealing_steps) ** -0.5
        self.rate, self.free_steps = rate, self.free_steps + (not self.scheduled)
        return max(factor, CONSTANTS.least_annealing)

    def check(self, peak: float, depth: int = 3) -> None:
        """`depth` counts the calls up to the user's line."""
        if 0 < peak < _ADAMW_RATES and not self.warned:
            self.warned = True
            warnings.warn(
                f"lr peaks at {peak:g}, which looks like a rate for AdamW. NewtonCG sizes its own "
                "steps, and lr is a factor on them, so it will hardly learn. Drop lr, or let your "
                "schedule peak at 1.",
                stacklevel=depth,
            )
