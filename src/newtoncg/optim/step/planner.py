"""Planning which steps probe and which solve. Shapes decide, never the clock."""

import math
from dataclasses import dataclass
from typing import Any

from newtoncg.optim.curvature.gauss_newton import GaussNewton
from newtoncg.optim.step.constants import CONSTANTS

_FALSE_STARTS = 3


@dataclass
class Planner:
    """
    Attributes:
        solving: Whether steps solve. None before the first.
        since: The step at which that last changed, or at which new layers began to train.
        next_probe: The step at which a probe is due.
        speedup: The running mean of how many products cost as much as a pass through the network.
        recurrent: Whether the model applies one weight matrix many times in a row.
        false_starts: The solves that were given up in their first step.
        barred: Whether a solve has proved impossible, or too costly, for this model.
        autodiff: Whether the cached path has proved wrong for it.
        trained: How many tensors are not frozen.
    """

    solving: bool | None = None
    since: int = 0
    next_probe: int = 0
    speedup: float | None = None
    recurrent: bool = False
    false_starts: int = 0
    barred: bool = False
    autodiff: bool = False
    trained: int | None = None

    def path(self, settings: dict[str, Any]) -> str:
        """The user's `path`, or "autodiff" where that is "auto" and has come to it."""
        return "autodiff" if self.autodiff and settings["path"] == "auto" else settings["path"]

    def will_solve(self, asked: int | None) -> bool:
        """`asked` is the user's `cg_max_iter`."""
        return bool(self.solving) if asked is None else asked > 0

    def will_probe(self, step: int, asked: int | None) -> bool:
        """A solve measures its own curvature."""
        return step >= self.next_probe and not self.will_solve(asked)

    def watch(self, step: int, trained: int) -> None:
        """Probe at once when layers are unfrozen, as the old figures say nothing of them."""
        if self.trained != trained:
            self.next_probe, self.trained = step, trained

    def probed(self, step: int, recurrence: float) -> None:
        age = step - self.since
        late = max(CONSTANTS.probe_gap, int(CONSTANTS.probe_gap_share * age))
        gap = min(age + CONSTANTS.first_probe_gap, late, CONSTANTS.longest_probe_gap)
        self.next_probe = step + gap
        self.recurrent = recurrence >= CONSTANTS.speedup_to_go_on
        if recurrence >= CONSTANTS.speedup_to_start and not self.barred:
            self.speedup = recurrence

    def choose(self, step: int, asked: int | None, system: GaussNewton | None, toys: bool) -> int:
        """Return this step's CG iterations, and settle whether the next one solves."""
        if asked is not None:
            iterations = asked
        elif system is None:
            worth = self.recurrent and (self.speedup or 0) >= CONSTANTS.speedup_to_start
            self._settle(step + worth, worth and not self.barred)
            return 0
        else:
            iterations = self._affordable(step, system, toys)
        self._settle(step, iterations > 0)
        return iterations

    def _affordable(self, step: int, system: GaussNewton, toys: bool) -> int:
        """Only on a long recurrence has a solve saved more time than it took."""
        speedup = system.speedup if math.isfinite(system.speedup) else 1.0
        fresh = self.speedup is None or step == self.since
        self.speedup = speedup if fresh else 0.9 * (self.speedup or 0.0) + 0.1 * speedup
        least = CONSTANTS.speedup_to_go_on if self.solving else CONSTANTS.speedup_to_start
        if self.recurrent and self.speedup >= least:
            return CONSTANTS.iterations
        # One short batch may stop a solve at once. So does a lack of room for rows, every time.
        self.false_starts += self.recurrent and fresh
        self.barred |= system.path == "autodiff" or self.false_starts >= _FALSE_STARTS
        room = CONSTANTS.toy_jacobian * (1 if fresh or not self.solving else 4)
        toy = toys and not system.by_token and system.space.size * system.examples <= room
        return CONSTANTS.toy_iterations if toy else 0

    def _settle(self, step: int, solving: bool) -> None:
        if bool(self.solving) != solving:
            self.since = self.next_probe = step
        self.solving = solving
