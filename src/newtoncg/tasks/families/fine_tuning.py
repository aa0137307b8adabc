"""Starting from a saved neural model, for `--init-from`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

from torch import nn

from newtoncg.errors import InputError
from newtoncg.inference.scorers.neural import BatchScorer
from newtoncg.tasks import registry
from newtoncg.tasks.options import flag
from newtoncg.tasks.saved import load
from newtoncg.tasks.settings import TrainSettings

logger = logging.getLogger(__name__)


@runtime_checkable
class Trainable(Protocol):
    """A scorer that can be trained further."""

    @property
    def shape(self) -> dict[str, Any]:
        """The training settings that its network fixes."""
        ...


@runtime_checkable
class Lender(Protocol):
    """A model of another task whose network can start a scorer of texts."""

    def as_scorer(self) -> BatchScorer:
        """Return its network under an untrained output."""
        ...


@dataclass(frozen=True)
class Start:
    """The scorer to fine-tune, and the names of its trained outputs."""

    scorer: Any
    labels: list[str]

    @classmethod
    def load(cls, settings: TrainSettings) -> Self | None:
        """Open the model in `--init-from`, if one is named."""
        if not (folder := settings.init_from):
            return None
        saved = load(folder, device="cpu")
        if isinstance(saved, Lender):
            return cls(saved.as_scorer(), [])
        _check_task(saved, folder, settings.task)
        _check_trainable(saved.scorer, folder)
        return cls(saved.scorer, saved.labels)

    def copy_output(self, output: nn.Linear, labels: list[str]) -> None:
        copy_rows(self.scorer.network.output, self.labels, output, labels)


def copy_rows(
    saved: nn.Linear, known: Sequence[str], output: nn.Linear, labels: Sequence[str]
) -> None:
    """Give an output layer the saved one's row for every label that both have."""
    rows = {label: row for row, label in enumerate(known)}
    shared = [row for row, label in enumerate(labels) if label in rows]
    for name, weight in saved.state_dict().items():
        output.state_dict()[name][shared] = weight[[rows[labels[row]] for row in shared]]


def starting_point(settings: TrainSettings) -> tuple[TrainSettings, Start | None]:
    """Return the settings as `--init-from` shapes them, and its model. Warn of any unused."""
    start = Start.load(settings)
    settings = adopt(settings, start.scorer) if start else settings
    settings.warn_of_unused()
    return settings, start


def adopt(settings: TrainSettings, scorer: Any) -> TrainSettings:
    """Return the settings with a saved scorer's shape and without other embeddings.

    A pretrained encoder goes on learning in full, unless `--tune` says lora.
    """
    _check_trainable(scorer, settings.init_from)
    if "embeddings" in settings.chosen():
        logger.warning("--embeddings has no effect with --init-from, which brings its own.")
    settings = with_shape(replace(settings, embeddings=TrainSettings.embeddings), scorer.shape)
    frozen = settings.model == "pretrained" and not settings.tuned
    return replace(settings, tune="all") if frozen else settings


def load_start(folder: Path, task: str) -> Any:
    """Open the model to fine-tune, which must be one for this task."""
    saved = load(folder, device="cpu")
    _check_task(saved, folder, task)
    return saved


def _check_task(saved: Any, folder: Path, task: str) -> None:
    if saved.task == task:
        return
    what = f"--init-from {folder} is a {registry.find(saved.task).model_noun}"
    if task == registry.DEFAULT:
        raise InputError(f"{what}. Add --task {saved.task}.")
    raise InputError(f"{what}, which cannot learn to {task}.")


def _check_trainable(scorer: Any, folder: Path | None) -> None:
    if not isinstance(scorer, Trainable):
        raise InputError(
            f"--init-from {folder}: only neural models can be fine-tuned, and this is "
            f"--model {scorer.kind}. Train on the old and the new data together."
        )


def with_shape(settings: TrainSettings, shape: dict[str, Any]) -> TrainSettings:
    """Return the settings with a saved model's shape, refusing any that ask for another."""
    for name in settings.chosen():
        if name in shape and getattr(settings, name) != shape[name]:
            raise InputError(
                f"{flag(name)} {getattr(settings, name)} does not fit the model in "
                f"{settings.init_from}, which has {flag(name)} {shape[name]}. Leave it out."
            )
    logger.info("Fine-tuning --model %(model)s with --max-length %(max_length)d.", shape)
    return replace(settings, **shape)
