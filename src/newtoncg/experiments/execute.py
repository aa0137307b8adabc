"""Carrying out a run in the loop that `train` uses, and foreseeing how long runs will take."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice

import torch
from torch import nn

from newtoncg.experiments.records import Result, Run, curve_of, rounded
from newtoncg.optim.newton_cg import NewtonCG
from newtoncg.training.loop import Epoch, Step, Task, denormals_flushed, steps_an_epoch, take_steps
from newtoncg.training.optimizers import make_optimizer
from newtoncg.training.progress import progress

Build = Callable[..., torch.optim.Optimizer]  # With the arguments of `make_optimizer`.

_BLOW_UP = 100  # A validation loss this many times the first batch's counts as divergence.
_STEPS, _SECONDS = 10, 1.0  # A trial ends at whichever comes first.


@denormals_flushed()
def execute(run: Run, task: Task, build: Build = make_optimizer) -> Result:
    """Train the task's model, which should be new, until the run ends or diverges."""
    length, ceiling, diverged = steps_an_epoch(task), 0.0, True
    history = [Epoch()]  # The last record stays unfinished.
    with (
        suppress(torch.linalg.LinAlgError),  # How a matrix preconditioner meets NaN.
        progress(sum(stage.steps(length) for stage in (*run.before, run))) as show,
    ):
        for position, (step, due) in enumerate(_steps_of(run, task, build)):
            record = history[-1]
            record.add(step)
            show(position + 1, position // length + 1, record.train_loss)
            if not math.isfinite(record.train_loss):
                break
            ceiling = ceiling or _BLOW_UP * abs(record.train_loss)
            if due:
                record.validation = task.validate()
                if not record.validation["loss"] <= ceiling:
                    break
                history.append(Epoch())
        else:
            diverged = False
    return Result(
        run=run,
        steps=sum(record.steps for record in history),
        seconds=rounded(sum(record.seconds for record in history)),
        diverged=diverged,
        curve=curve_of(history[:-1], length),
    )


def _steps_of(run: Run, task: Task, build: Build) -> Iterator[tuple[Step, bool]]:
    """Take the run's steps one by one, and say with each whether a validation is due."""
    tables = [m for m in task.model.modules() if isinstance(m, nn.Embedding) and m.sparse]
    length, start = steps_an_epoch(task), 0
    for stage in (*run.before, run):
        optimizer = build(task.model, stage.optimizer, stage.lr, **stage.options)
        for table in tables:  # Few other optimizers take sparse gradients.
            table.sparse = isinstance(optimizer, NewtonCG)
        count = stage.steps(length)
        due = {math.ceil(count * point / stage.points) for point in range(1, stage.points + 1)}
        positions = range(start, start + count)
        steps = take_steps(
            task,
            optimizer,
            positions,
            seed=run.seed,
            decay_over=positions if stage.decay else None,
            clip=stage.clip,
            create_graph=stage.create_graph,
        )
        yield from ((step, number in due) for number, step in enumerate(steps, 1))
        start = positions.stop


def estimate(runs: Sequence[Run], make_task: Callable[[Run], Task], build: Build) -> float:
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
    steps = _steps_of(replace(run, epochs=max(run.epochs, _STEPS / length)), task, build)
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
