"""Foreseeing how long runs will take, from a few steps of each optimizer."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice

import torch

from newtoncg.experiments.execute import Build, steps_of
from newtoncg.experiments.records import Run
from newtoncg.training.loop import Task, denormals_flushed, steps_an_epoch
from newtoncg.training.optimizers import make_optimizer

logger = logging.getLogger(__name__)

_STEPS, _SECONDS = 10, 1.0  # A trial ends at whichever comes first.


def announce_time(
    runs: Sequence[Run],
    make_task: Callable[[Run], Task],
    build: Build = make_optimizer,
    open_ended: bool = False,
) -> None:
    """Log how many runs are left to do, and how long they should take."""
    if runs:
        count = f"{len(runs)} run{'s' if len(runs) > 1 else ''}"
        more = " More runs follow if a best rate lies at the edge of its search." * open_ended
        duration = _duration(estimate(runs, make_task, build))
        logger.info("Estimated time for %s: %s.%s", count, duration, more)


def estimate(
    runs: Sequence[Run], make_task: Callable[[Run], Task], build: Build = make_optimizer
) -> float:
    """Return seconds on the wall clock. Stages that differ only in rate or length share a trial."""
    trials: dict[str, tuple[float, float]] = {}
    total = 0.0
    for run in runs:
        for stage in (*run.before, run):
            alone = replace(replace(run, **vars(stage)), before=())
            kind = json.dumps(asdict(replace(alone, lr=None, epochs=1, points=1, seed=0)))
            if kind not in trials:
                trials[kind] = _trial(alone, make_task(alone), build)
            an_epoch, a_validation = trials[kind]
            total += stage.epochs * an_epoch + stage.points * a_validation
    return total


@denormals_flushed()
def _trial(run: Run, task: Task, build: Build) -> tuple[float, float]:
    """Time an epoch and a validation. The first step, which sets things up, does not count."""
    length = steps_an_epoch(task)
    steps = steps_of(replace(run, epochs=max(run.epochs, _STEPS / length)), task, build)
    ends = []
    with suppress(torch.linalg.LinAlgError):  # The run will diverge, and take no time.
        for _ in islice(steps, _STEPS):
            ends.append(time.perf_counter())
            if ends[-1] - ends[0] > _SECONDS:
                break
    started = time.perf_counter()
    task.validate()
    a_step = (ends[-1] - ends[0]) / (len(ends) - 1) if len(ends) > 1 else 0.0
    return length * a_step, time.perf_counter() - started


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
