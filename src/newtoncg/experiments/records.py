"""A training run and its result, as plain data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from newtoncg.training.loop import Epoch


@dataclass(frozen=True, kw_only=True)
class Point:
    """A place on a run's curves. `step`, `epoch` and `seconds` count from the run's start.

    The training figures are means since the point before, and so is `inner`, which only Newton-CG
    optimizers fill: cg_iterations, damping, step_size, fallback_fraction and the share skipped.
    """

    step: int
    epoch: float
    seconds: float
    train_loss: float
    train_accuracy: float | None = None
    validation: dict[str, float]
    inner: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One optimizer's turn at training.

    Attributes:
        optimizer: A name such as `adam`, or an import path such as `torch.optim.AdamW`.
        lr: Its rate, or None for its default.
        options: Its other arguments, as JSON values.
        epochs: The length, which need not be whole.
        decay: Whether the rate warms up and decays to zero over that length, or is constant.
        clip: The longest gradient that a first-order optimizer is given.
        create_graph: Whether the optimizer differentiates the gradient again.
        points: How often to validate, at even intervals.
    """

    optimizer: str
    lr: float | None = None
    options: dict[str, Any] = field(default_factory=dict)
    epochs: float
    decay: bool = True
    clip: float | None = None
    create_graph: bool = False
    points: int = 10

    def steps(self, steps_an_epoch: int) -> int:
        return max(1, round(self.epochs * steps_an_epoch))


@dataclass(frozen=True, kw_only=True)
class Run(Stage):
    """A whole run. The stages `before` it make a chain.

    `problem` holds JSON values that tell runs apart, such as the model. Only the task's maker
    reads them.
    """

    batch_size: int
    seed: int = 0
    before: tuple[Stage, ...] = ()
    target: None = None  # Unused, but a key of every stored run.
    problem: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Result:
    """What a run did. Its curve ends before a divergence, so it is finite and may be empty."""

    run: Run
    steps: int
    seconds: float
    diverged: bool = False
    curve: list[Point]

    @property
    def best(self) -> Point | None:
        """The first point with the lowest validation loss."""
        return min(self.curve, key=lambda point: point.validation["loss"], default=None)

    @property
    def best_loss(self) -> float:
        return self.best.validation["loss"] if self.best else math.inf


def best_of(results: Iterable[Result]) -> Result:
    """Choose by validation loss. A run that diverged wins only if all did."""
    return min(results, key=lambda result: (result.diverged, result.best_loss))


def curve_of(history: Sequence[Epoch], steps_an_epoch: int) -> list[Point]:
    """Turn the training loop's records into points, with no more digits than mean something."""
    curve, steps, seconds = [], 0, 0.0
    for record in history:
        steps, seconds = steps + record.steps, seconds + record.seconds
        inner = record.inner and record.inner | {"skipped": record.skipped_steps / record.steps}
        point = Point(
            step=steps,
            epoch=rounded(steps / steps_an_epoch),
            seconds=rounded(seconds),
            train_loss=rounded(record.train_loss),
            train_accuracy=record.train_accuracy and rounded(record.train_accuracy),
            validation={name: rounded(value) for name, value in record.validation.items()},
            inner={name: rounded(value) for name, value in inner.items()},
        )
        curve.append(point)
    return curve


def rounded(value: float) -> float:
    return float(f"{value:.5g}")
