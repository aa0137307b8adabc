"""The closure form: the optimizer runs the forward pass, and differentiates it itself."""

import math
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from newtoncg.optim.curvature.gauss_newton import GaussNewton, Lineariser
from newtoncg.optim.curvature.gradient import Gradient
from newtoncg.optim.curvature.residuals import UnknownLossError
from newtoncg.optim.curvature.tracing.runner import Runner
from newtoncg.optim.forms.solving import (
    budget_of,
    entries_in,
    give_up_solving,
    refuse_negative,
)
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.step.batch import Batch
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.entries import State
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.watching.rerun import repeatable


def closure_batch(
    runner: Runner,
    ranks: Ranks,
    groups: list[dict[str, Any]],
    states: Mapping[Tensor, State],
    progress: Progress,
    linearise: Lineariser,
) -> Batch:
    """`groups[i]` is the group of `runner.params[i]`."""
    settings, planner = groups[0], progress.planner
    asked, path = settings["cg_max_iter"], planner.path(settings)
    planner.watch(progress.steps, len(runner.params))
    runner.recording = planner.will_probe(progress.steps, asked)
    small = (
        planner.solving is None and sum(map(Tensor.numel, runner.params)) <= CONSTANTS.toy_jacobian
    )
    system: GaussNewton | None = None
    if planner.will_solve(asked) or small:
        try:
            system = linearise(runner, ranks, path, budget_of(settings, planner))
            planner.autodiff |= system.path != "cached" and path == "auto"
        except UnknownLossError as error:
            if asked:
                raise
            give_up_solving(planner, error)
    found = system or Gradient(runner, ranks, stock=path == "autodiff")
    if math.isfinite(found.loss) and not found.space.rows:
        raise RuntimeError("the loss does not depend on any of this optimizer's parameters")
    if system and asked:
        refuse_negative(system)
    elif system and system.loss < 0:
        give_up_solving(planner, "the loss is negative")
        system = None

    rows = list(found.space.rows)
    votes = ranks.total(*(index in runner.sparse for index in rows))
    sparse = {index for index, vote in zip(rows, votes, strict=True) if vote}
    entries = entries_in(found.space, found.gradient, groups, states, sparse)
    replays = [repeatable(replay, runner.device) for replay in runner.replays]
    return Batch(entries, ranks, replays, system, found.loss)
