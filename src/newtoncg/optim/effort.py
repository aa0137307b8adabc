"""How much a `NewtonCG` step spends on curvature. Shapes decide, never the clock."""

import math
from dataclasses import dataclass

_ITERATIONS = 6
_TOY_ITERATIONS = 3
# Products are bound by memory, not arithmetic. A solve repays its cost from about this speedup.
_SPEEDUP_TO_START = 80
_SPEEDUP_TO_GO_ON = 48  # lower, so that batches of mixed lengths do not switch to and fro
_TOY_JACOBIAN = 2**17  # entries
_LONGEST_GAP = 20


@dataclass
class Effort:
    """
    Attributes:
        solving: Whether the last step solved. None at a fresh start.
        since: The step at which that last changed.
        measured: The last step that measured curvature.
        speedup: The running mean of `GaussNewton.speedup`.
        trained: How many weights are not frozen.
    """

    solving: bool | None = None
    since: int = 0
    measured: int = 0
    speedup: float | None = None
    trained: int | None = None

    def watch(self, trained: int) -> None:
        """Start afresh when layers are unfrozen, as the old curvature says nothing of them."""
        if self.trained not in (None, trained):
            self.solving = self.speedup = None
        self.trained = trained

    def needs_curvature(self, step: int) -> bool:
        """Without a solve, curvature only sizes the steps, and is needed ever less often."""
        gap = min((step - self.since) // 3, _LONGEST_GAP)
        return self.solving is not False or step - self.measured >= gap

    def least_speedup(self, asked: int | None) -> float:
        """From what speedup a step will take enough products to repay forming rows."""
        solving = self.solving if asked is None else asked > 0
        return _SPEEDUP_TO_START if solving is None else 0 if solving else math.inf

    def choose(self, step: int, asked: int | None, speedup: float, entries: int) -> int:
        """Return the CG iterations for a batch whose Jacobian has this many entries."""
        self.speedup = speedup if self.speedup is None else 0.9 * self.speedup + 0.1 * speedup
        if asked is not None:
            iterations = asked
        elif self.speedup >= (_SPEEDUP_TO_GO_ON if self.solving else _SPEEDUP_TO_START):
            iterations = _ITERATIONS
        else:
            toy = entries <= _TOY_JACOBIAN * (4 if self.solving else 1)
            iterations = _TOY_ITERATIONS if toy else 0
        if self.solving != bool(iterations):
            self.solving, self.since = bool(iterations), step
        self.measured = step
        return iterations
