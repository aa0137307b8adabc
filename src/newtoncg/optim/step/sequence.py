"""One step of `NewtonCG`, in either form, from top to bottom."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from newtoncg.optim.report import ExitReason, PendingReport, StepReport
from newtoncg.optim.step.batch import Batch
from newtoncg.optim.step.direction import Solved, Unsolved
from newtoncg.optim.step.intake import intake_of
from newtoncg.optim.step.metric import Metric
from newtoncg.optim.step.probing.probe import probe_if_due
from newtoncg.optim.step.progress import Progress


def take_step(
    batch: Batch, groups: Sequence[dict[str, Any]], metric: Metric, progress: Progress
) -> PendingReport:
    settings, planner = groups[0], progress.planner
    asked = settings["cg_max_iter"]
    report = partial(
        StepReport, path="autodiff" if planner.path(settings) == "autodiff" else "cached"
    )
    skipped = PendingReport(report(exit_reason=ExitReason.NON_FINITE, skipped=True))
    if not batch.entries or not math.isfinite(batch.loss or 0.0):
        return skipped

    # 1. Scale the gradient. An ordinary step never waits to learn whether that is finite.
    intake = intake_of(batch.entries, progress, settings["momentum"])
    if (batch.loss is not None or batch.replays or intake.unless is None) and not intake.finite:
        return skipped

    # 2. Now and then, measure what a step does to the predictions.
    bundles = partial(metric.bundles, batch.entries, progress)
    if not probe_if_due(batch, bundles, intake, progress, asked):
        return PendingReport(report(exit_reason=ExitReason.MAX_ITERATIONS), intake.norm)

    # 3. Choose a direction, and follow it.
    iterations = planner.choose(progress.steps, asked, batch.system, toys=batch.loss is not None)
    direction: Solved | Unsolved
    if iterations and batch.system:
        toy = asked is None and not planner.recurrent
        system = batch.system
        direction = Solved(bundles(), intake, batch.entries, system, progress, iterations, toy)
    else:
        direction = Unsolved(bundles(), intake, batch.entries, progress.sensitivity.sizes())
    annealing = progress.schedule.advance(groups)
    outcome = direction.follow(annealing)

    progress.steps, progress.usual_norm = progress.steps + 1, intake.usual_norm
    metric.release()
    taken = report(
        cg_iterations=outcome.iterations,
        exit_reason=outcome.reason,
        step_size=float(settings["lr"]) * annealing * outcome.size,
        skipped=outcome.reason is ExitReason.NON_FINITE,
        damping=outcome.damping,
    )
    return PendingReport(taken, intake.norm)
