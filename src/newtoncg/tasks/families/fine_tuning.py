"""Starting from a saved neural model, for `--init-from`."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch

from newtoncg.errors import InputError
from newtoncg.inference.scorers.neural import NeuralScorer
from newtoncg.models.network import Network
from newtoncg.tasks import registry
from newtoncg.tasks.options import flag
from newtoncg.tasks.saved import load
from newtoncg.tasks.settings import TrainSettings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    """The network to fine-tune, and the names of its outputs."""

    scorer: NeuralScorer
    labels: list[str]

    @classmethod
    def load(cls, settings: TrainSettings) -> Self | None:
        """Open the model in `--init-from`, if one is named. It has a `scorer` and `labels`."""
        if not (folder := settings.init_from):
            return None
        saved = load_start(folder, settings.task)
        if not isinstance(saved.scorer, NeuralScorer):
            raise InputError(
                f"--init-from {folder}: only neural models can be fine-tuned, and this is "
                f"--model {saved.scorer.kind}. Train on the old and the new data together."
            )
        return cls(saved.scorer, saved.labels)

    def adopt(self, settings: TrainSettings) -> TrainSettings:
        """Return the settings with this model's shape and without other embeddings."""
        if "embeddings" in settings.chosen():
            logger.warning("--embeddings has no effect with --init-from, which brings its own.")
        settings = replace(settings, embeddings=TrainSettings.embeddings)
        return with_shape(settings, asdict(self.scorer.network.architecture))

    @torch.no_grad()
    def copy_into(self, network: Network, labels: list[str]) -> None:
        """Copy the encoder, and the output row of every label that this model knows."""
        saved = self.scorer.network
        network.encoder.load_state_dict(saved.encoder.state_dict())
        for row, label in enumerate(labels):
            if label in self.labels:
                network.output.weight[row] = saved.output.weight[self.labels.index(label)]
                network.output.bias[row] = saved.output.bias[self.labels.index(label)]


def starting_point(settings: TrainSettings) -> tuple[TrainSettings, Start | None]:
    """Return the settings as `--init-from` shapes them, and its model. Warn of any unused."""
    start = Start.load(settings)
    settings = start.adopt(settings) if start else settings
    settings.warn_of_unused()
    return settings, start


def load_start(folder: Path, task: str) -> Any:
    """Open the model to fine-tune, which must be one for this task."""
    saved = load(folder, device="cpu")
    if saved.task == task:
        return saved
    what = f"--init-from {folder} is a {registry.find(saved.task).model_noun}"
    if task == registry.DEFAULT:
        raise InputError(f"{what}. Add --task {saved.task}.")
    raise InputError(f"{what}, which cannot learn to {task}.")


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
