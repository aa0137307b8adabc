"""Carrying out one run, in the loop that `train` uses."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

import torch
from torch import nn

from newtoncg.experiments.records import Result, Run, curve_of, rounded
from newtoncg.optim.newton_cg import NewtonCG
from newtoncg.training.loop import Epoch, Step, Task, denormals_flushed, steps_an_epoch, take_steps
from newtoncg.training.optimizers import make_optimizer
from newtoncg.training.progress import progress

Build = Callable[..., torch.optim.Optimizer]  # With the arguments of `make_optimizer`.

_BLOW_UP = 100  # A validation loss this many times the first batch's counts as divergence.


@denormals_flushed()
def execute(run: Run, task: Task, build: Build = make_optimizer) -> Result:
    """Train the task's model, which should be new, until the run ends or diverges."""
    length, ceiling, diverged = steps_an_epoch(task), 0.0, True
    history = [Epoch()]  # The last record stays unfinished.
    with (
        suppress(torch.linalg.LinAlgError),  # How a matrix preconditioner meets NaN.
        progress(sum(stage.steps(length) for stage in (*run.before, run))) as show,
    ):
        for position, (step, due) in enumerate(steps_of(run, task, build)):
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


def steps_of(run: Run, task: Task, build: Build = make_optimizer) -> Iterator[tuple[Step, bool]]:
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
