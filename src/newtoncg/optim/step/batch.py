"""What a step is given, in either form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from newtoncg.optim.curvature.gauss_newton import GaussNewton
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.entries import Entry


@dataclass(frozen=True)
class Batch:
    """
    Attributes:
        entries: The parameters that have a gradient.
        replays: One for each part, to compute its loss again. Only a probe needs them.
        system: The curvature, if the step may solve.
        loss: Its value, where that is known.
    """

    entries: list[Entry]
    ranks: Ranks
    replays: Sequence[Callable[[], Tensor]] = ()
    system: GaussNewton | None = None
    loss: float | None = None
