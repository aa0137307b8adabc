"""What both forms need to set a solve up."""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from torch import Tensor

from newtoncg.optim.curvature.cached.cacher import Budget
from newtoncg.optim.curvature.gauss_newton import GaussNewton
from newtoncg.optim.curvature.space import Space
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.entries import Entry, State
from newtoncg.optim.step.planner import Planner


def entries_in(
    space: Space,
    gradient: Tensor,
    groups: Sequence[dict[str, Any]],
    states: Mapping[Tensor, State],
    sparse: Collection[int],
) -> list[Entry]:
    """Cut a flat gradient into its parameters' entries."""
    entries = []
    for index, rows in space.rows.items():
        param, block = space.params[index], space.block(gradient, index)
        entries.append(Entry(param, groups[index], states[param], block, rows, index in sparse))
        states[param].setdefault("table", rows is not None)
    return entries


def budget_of(settings: dict[str, Any], planner: Planner) -> Budget:
    """Rows of per-example gradients are formed only for a step that will take enough products."""
    least = 0 if planner.will_solve(settings["cg_max_iter"]) else CONSTANTS.speedup_to_start
    return Budget(settings["cache_megabytes"] * 1e6, least)


def refuse_negative(system: GaussNewton) -> None:
    if math.isfinite(system.loss) and system.loss < -1e-6:
        raise ValueError(
            f"the loss is {system.loss:.3g}, but a solve sizes its steps as a share of it; "
            "add a constant so that it is never negative, or leave cg_max_iter unset"
        )


def give_up_solving(planner: Planner, cause: object) -> None:
    """Go on without the solve that `NewtonCG` had chosen by itself."""
    if planner.recurrent:
        warnings.warn(
            f"NewtonCG goes on without its solve, which is fastest on long recurrences: {cause}. "
            "Pass cg_max_iter=0 to choose that and silence this warning.",
            stacklevel=2,
        )
    planner.barred = True
