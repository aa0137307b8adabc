"""The one minibatch loop, for every task and optimizer."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np
import torch

from newtoncg.optim.report import StepReport
from newtoncg.training import ranks
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.interrupts import interrupt_deferred
from newtoncg.training.optimizers import schedule, take_step
from newtoncg.training.progress import progress

logger = logging.getLogger(__name__)

_INNER = ("cg_iterations", "damping", "step_size", "fallback_fraction")


class Task(Protocol):
    """A model and what it should learn.

    A task may also have `last_accuracy()`, the accuracy on the rows that `loss` saw last, and
    `pieces(rows)`, which divides a batch that is too large for memory.
    """

    @property
    def model(self) -> torch.nn.Module: ...

    def batches(self, random: np.random.Generator) -> Sequence[np.ndarray]:
        """Return an epoch's row numbers: always as many batches, each with a row for every rank."""

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        """Return the mean loss of these training rows."""

    def validate(self) -> dict[str, float]:
        """Return figures on held-out rows. `loss` among them chooses the best epoch."""


@dataclass(frozen=True)
class Step:
    """The record of one update, with the loss and accuracy of its batch before it."""

    loss: float
    accuracy: float | None
    seconds: float
    report: StepReport | None


@dataclass
class Epoch:
    """The record of the steps between two validations: in `train_epochs`, one pass over the data.

    `seconds` counts the steps, not validation. The training figures and `inner`, which holds a
    Newton-CG optimizer's own figures, are means over the steps that were not skipped.
    """

    steps: int = 0
    cached_steps: int = 0
    skipped_steps: int = 0
    seconds: float = 0.0
    train_loss: float = 0.0
    train_accuracy: float | None = None
    inner: dict[str, float] = field(default_factory=dict)
    validation: dict[str, float] = field(default_factory=dict)

    def add(self, step: Step) -> None:
        self.steps += 1
        self.seconds += step.seconds
        if step.report and step.report.path == "cached":
            self.cached_steps += 1
        if step.report and step.report.skipped:
            self.skipped_steps += 1
            return
        self.train_loss = self._mean(self.train_loss, step.loss)
        if step.accuracy is not None:
            self.train_accuracy = self._mean(self.train_accuracy, step.accuracy)
        if step.report:
            for name in _INNER:
                self.inner[name] = self._mean(self.inner.get(name), getattr(step.report, name))

    def _mean(self, mean: float | None, value: float) -> float:
        return value if mean is None else mean + (value - mean) / (self.steps - self.skipped_steps)

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.validation["loss"])


def best_epoch(history: Sequence[Epoch]) -> int:
    """Return the number, from 1, of the epoch with the lowest validation loss."""
    losses = [math.inf if epoch.diverged else epoch.validation["loss"] for epoch in history]
    return losses.index(min(losses)) + 1


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Round tiny numbers to zero: a recurrent net's vanishing gradients are slow otherwise."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def steps_an_epoch(task: Task) -> int:
    return len(task.batches(np.random.default_rng(0)))


def take_steps(
    task: Task,
    optimizer: torch.optim.Optimizer,
    positions: range,
    *,
    seed: int,
    decay_over: range | None,
    clip: float | None = None,
    create_graph: bool = False,
) -> Iterator[Step]:
    """Take the steps at these positions in a run. Without `decay_over`, the rate is constant.

    All randomness follows from the seed and the position. So all optimizers see the same batches,
    and a resumed run repeats an unbroken one with no generator to restore.
    """
    # One CPU thread is timed by its CPU time, which other work on the machine does not inflate.
    alone = torch.get_num_threads() == 1 and next(task.model.parameters()).is_cpu
    length, now = steps_an_epoch(task), time.thread_time if alone else time.perf_counter
    accuracy = getattr(task, "last_accuracy", lambda: None)
    divide: Any = getattr(task, "pieces", lambda _: [])

    def piece_loss(piece: np.ndarray, whole: int) -> torch.Tensor:
        return task.loss(piece) * (len(piece) / whole)

    for position in positions:
        epoch, index = divmod(position, length)
        if index == 0 or position == positions.start:
            batches = task.batches(np.random.default_rng([seed, epoch + 1]))
        rows = batches[index][ranks.rank() :: ranks.world_size()]
        share = len(rows) / len(batches[index])
        torch.manual_seed(hash((seed, position, ranks.rank())))
        if decay_over:
            schedule(optimizer, decay_over.index(position), len(decay_over))
        task.model.train()
        started = now()
        pieces = [partial(piece_loss, piece, len(rows)) for piece in divide(rows)]
        loss = take_step(optimizer, partial(task.loss, rows), share, clip, create_graph, pieces)
        seconds = now() - started
        yield Step(loss, accuracy(), seconds, getattr(optimizer, "last_step", None))


@denormals_flushed()
def train_epochs(
    task: Task,
    optimizer: torch.optim.Optimizer,
    epochs: int,
    *,
    seed: int = 0,
    clip: float | None = None,
    checkpoints: Checkpoints | None = None,
) -> list[Epoch]:
    """Train, leave the best epoch's weights in the model, and return the record of each epoch.

    An epoch that diverges is the last. Frozen weights are no part of a checkpoint.
    """
    checkpoints = checkpoints or Checkpoints()
    length = steps_an_epoch(task)
    whole = range(epochs * length)
    weights = {name: w.detach() for name, w in task.model.named_parameters() if w.requires_grad}
    best: dict[str, torch.Tensor] = {}
    history: list[Epoch] = []
    epoch, done = Epoch(), 0

    def restore(saved: dict[str, torch.Tensor]) -> None:
        for name, weight in weights.items():
            weight.copy_(saved[name])

    def save() -> None:
        state = {"weights": weights, "optimizer": optimizer.state_dict(), "best": best}
        checkpoints.save(state | {"epochs": [asdict(each) for each in (*history, epoch)]})

    if state := checkpoints.load():
        restore(state["weights"])
        optimizer.load_state_dict(state["optimizer"])
        *history, epoch = (Epoch(**each) for each in state["epochs"])
        best, done = state["best"], sum(each.steps for each in (*history, epoch))
        logger.info("Resuming after step %d of %d.", done, len(whole))

    rest = take_steps(task, optimizer, whole[done:], seed=seed, decay_over=whole, clip=clip)
    with interrupt_deferred() as interrupted, progress(len(whole)) as show:
        for number in range(len(history) + 1, epochs + 1):
            for step in islice(rest, length - epoch.steps):
                epoch.add(step)
                done += 1
                show(done, number, epoch.train_loss)
                if ranks.anywhere(interrupted.is_set()):
                    save()
                    raise KeyboardInterrupt
                if checkpoints.due():
                    save()
            epoch.validation = task.validate()
            history.append(epoch)
            if best_epoch(history) == number:
                best = {name: weight.clone() for name, weight in weights.items()}
            if epoch.diverged:
                break
            epoch = Epoch()
            save()
            logger.info("Epoch %d of %d: %s", number, epochs, _summary(history[-1]))

    restore(best)
    return history


def _summary(epoch: Epoch) -> str:
    """Fit a line of 80 columns."""
    validation = f"{epoch.validation['loss']:.4f}"
    if "accuracy" in epoch.validation:
        validation += f", {epoch.validation['accuracy']:.1%} right"
    return f"training loss {epoch.train_loss:.4f}; validation {validation}; {epoch.seconds:.1f} s"
