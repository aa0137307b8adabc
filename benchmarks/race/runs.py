"""One run: what it is, the loop that trains it, and what it gives."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain, count, islice

import numpy as np
import torch

from benchmarks.race.optimizers import Settings, build, warm_up
from benchmarks.race.workloads.catalogue import Workload
from benchmarks.race.workloads.task import Task
from newtoncg.data.text.batches import shuffled_batches
from newtoncg.experiments.records import rounded
from newtoncg.training.optimizers import schedule


@dataclass(frozen=True)
class Run:
    optimizer: str
    steps: int
    seed: int = 0
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    """
    Attributes:
        curve: The step, the seconds of training and the loss at each validation, short of any
            divergence.
        yardstick: The seconds of one validation. That work is the same under every optimizer, so
            it tells how fast the machine was during this run.
        figures: The task's further figures at the end.
    """

    run: Run
    curve: list[list[float]]
    yardstick: float
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def best(self) -> float:
        return min((loss for *_, loss in self.curve), default=math.inf)

    def reached(self, target: float) -> list[float] | None:
        return next((point for point in self.curve if point[2] <= target), None)


def new_task(workload: Workload, seed: int, device: str) -> Task:
    torch.manual_seed(seed)
    task = workload.task()
    task.model.to(device)
    return task


def train(workload: Workload, run: Run, device: str) -> Result:
    task, now = new_task(workload, run.seed, device), partial(_clock, device)
    optimizers = build(task.model, run.optimizer, run.settings, run.steps)
    # A decaying rate does most at the end, so that is where most validations lie.
    shares = np.linspace(0, 1, workload.points + 1)[1:] ** (1 if workload.floor else 0.5)
    due, steps = set(np.ceil(run.steps * shares)), _steps(workload, run, task, optimizers)
    curve, validations, seconds = [], [], 0.0
    for step in range(1, run.steps + 1):
        _set_mode(task, optimizers, "train")
        started = now()
        finite = math.isfinite(next(steps))
        seconds += now() - started
        if step in due or not finite:
            _set_mode(task, optimizers, "eval")
            started = now()
            with torch.no_grad():
                loss = task.validate()
            validations.append(now() - started)
            if not math.isfinite(loss):
                return Result(run, curve, rounded(np.mean(validations)))
            curve.append([step, rounded(seconds), rounded(max(loss, workload.floor))])
            if loss <= workload.floor:
                break
    with torch.no_grad():
        figures = task.finish() if run.steps >= workload.steps / 4 else {}
    figures = {name: rounded(value) for name, value in figures.items()}
    return Result(run, curve, rounded(np.mean(validations)), figures)


def peak_megabytes(workload: Workload, run: Run, device: str) -> float:
    """The weights, plus the most that PyTorch holds at once in a run's first three steps."""
    task = new_task(workload, run.seed, device)
    task.model.train()
    with torch.profiler.profile(profile_memory=True) as profile:
        optimizers = build(task.model, run.optimizer, run.settings, run.steps)
        list(islice(_steps(workload, run, task, optimizers), 3))
    kind = torch.device(device).type
    changes = [
        event.nbytes()
        for event in sorted(profile.profiler.kineto_results.events(), key=lambda e: e.start_ns())
        if event.name() == "[memory]" and event.device_type().name.lower() == kind
    ]
    weights = sum(weight.nbytes for weight in task.model.parameters())
    return rounded((weights + max(accumulate(changes))) / 1e6)


def _steps(workload: Workload, run: Run, task: Task, optimizers: list) -> Iterator[float]:
    """Yield each step's loss. The batches and dropout follow from the seed alone."""
    deal = partial(shuffled_batches, task.lengths, len(task.lengths) // workload.batch)
    epochs = (deal(np.random.default_rng([run.seed, epoch])) for epoch in count())
    rise = warm_up(run.settings, run.steps)
    weights = [w for each in optimizers for group in each.param_groups for w in group["params"]]
    for step, rows in enumerate(chain.from_iterable(epochs)):
        torch.default_generator.manual_seed(hash((run.seed, step)))
        for optimizer in optimizers if run.optimizer != "schedule-free" else ():
            schedule(optimizer, step, run.steps, rise)
        if workload.closure and run.optimizer == "newton-cg":
            yield optimizers[0].step(partial(task.loss, rows)).item()
            continue
        for optimizer in optimizers:
            optimizer.zero_grad()
        loss = task.loss(rows)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        for optimizer in optimizers:
            optimizer.step()
        yield loss.item()


def _set_mode(task: Task, optimizers: list, mode: str) -> None:
    """Schedule-Free validates other weights than it trains."""
    for each in task.model, *optimizers:
        if hasattr(each, mode):
            getattr(each, mode)()


def _clock(device: str) -> float:
    if device == "cpu":
        return time.thread_time()
    torch.accelerator.synchronize()
    return time.perf_counter()
