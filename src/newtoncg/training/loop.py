"""The one minibatch loop, for every task and optimizer."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch

from newtoncg.training import ranks
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.interrupts import interrupt_deferred
from newtoncg.training.optimizers import schedule, take_step
from newtoncg.training.progress import progress

logger = logging.getLogger(__name__)


class Task(Protocol):
    """A model and what it should learn."""

    @property
    def model(self) -> torch.nn.Module: ...

    def batches(self, random: np.random.Generator) -> Sequence[np.ndarray]:
        """Return an epoch's row numbers: always as many batches, each with a row for every rank."""
        ...

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        """Return the mean loss of these training rows."""
        ...

    def validate(self) -> dict[str, float]:
        """Return figures on held-out rows. `loss` among them chooses the best epoch."""
        ...


@dataclass
class Epoch:
    """The record of one pass over the data. `seconds` counts the steps, not validation."""

    steps: int = 0
    cached_steps: int = 0
    skipped_steps: int = 0
    seconds: float = 0.0
    train_loss: float = 0.0
    validation: dict[str, float] = field(default_factory=dict)

    def add_step(self, loss: float, seconds: float, optimizer: torch.optim.Optimizer) -> None:
        self.steps += 1
        self.seconds += seconds
        step = getattr(optimizer, "last_step", None)
        if step and step.path == "cached":
            self.cached_steps += 1
        if step and step.skipped:
            self.skipped_steps += 1
        else:
            self.train_loss += (loss - self.train_loss) / (self.steps - self.skipped_steps)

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

    An epoch that diverges is the last. All randomness follows from the seed and the position in
    the run, so a resumed run repeats an unbroken one with no generator to restore.
    """
    checkpoints = checkpoints or Checkpoints()
    steps_an_epoch = len(task.batches(np.random.default_rng(seed)))
    steps = epochs * steps_an_epoch
    run = _Run(task.model, optimizer)
    if state := checkpoints.load():
        run.load_state_dict(state)
        logger.info("Resuming after step %d of %d.", run.steps, steps)

    with interrupt_deferred() as interrupted, progress(steps) as show:
        for number in range(len(run.history) + 1, epochs + 1):
            batches = task.batches(np.random.default_rng([seed, number]))
            task.model.train()
            for batch in batches[run.epoch.steps :]:
                rows = batch[ranks.rank() :: ranks.world_size()]
                torch.manual_seed(hash((seed, run.steps, ranks.rank())))
                schedule(optimizer, run.steps, steps)
                started = time.perf_counter()
                loss = take_step(optimizer, partial(task.loss, rows), len(rows) / len(batch), clip)
                run.epoch.add_step(loss, time.perf_counter() - started, optimizer)
                show(run.steps, number, run.epoch.train_loss)
                if ranks.anywhere(interrupted.is_set()):
                    checkpoints.save(run.state_dict())
                    raise KeyboardInterrupt
                if checkpoints.due():
                    checkpoints.save(run.state_dict())
            run.end_epoch(task.validate())
            if run.history[-1].diverged:
                break
            checkpoints.save(run.state_dict())
            logger.info("Epoch %d of %d: %s", number, epochs, _summary(run.history[-1]))

    run.load_weights(run.best)
    return run.history


class _Run:
    """All that changes during training. Frozen weights are no part of it."""

    def __init__(self, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.weights = {
            name: weight.detach()
            for name, weight in model.named_parameters()
            if weight.requires_grad
        }
        self.optimizer = optimizer
        self.best: dict[str, torch.Tensor] = {}
        self.history: list[Epoch] = []
        self.epoch = Epoch()

    @property
    def steps(self) -> int:
        return sum(epoch.steps for epoch in (*self.history, self.epoch))

    def end_epoch(self, validation: dict[str, float]) -> None:
        self.epoch.validation = validation
        self.history.append(self.epoch)
        self.epoch = Epoch()
        if best_epoch(self.history) == len(self.history):
            self.best = {name: weight.clone() for name, weight in self.weights.items()}

    def load_weights(self, weights: dict[str, torch.Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.copy_(weights[name])

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "optimizer": self.optimizer.state_dict(),
            "best": self.best,
            "epochs": [asdict(epoch) for epoch in (*self.history, self.epoch)],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.load_weights(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.best = state["best"]
        *self.history, self.epoch = (Epoch(**epoch) for epoch in state["epochs"])


def _summary(epoch: Epoch) -> str:
    figures = ", ".join(f"{name} {value:.4f}" for name, value in epoch.validation.items())
    return f"training loss {epoch.train_loss:.4f}; validation {figures}; {epoch.seconds:.1f} s"
