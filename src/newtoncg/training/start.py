"""Starting from a saved neural model, for `--init-from`."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch

from newtoncg.errors import InputError
from newtoncg.inference.neural import NeuralScorer
from newtoncg.inference.saved import load
from newtoncg.inference.translator import Translator
from newtoncg.models.network import Network
from newtoncg.training.settings import TrainSettings, flag

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    """The classifier to fine-tune."""

    scorer: NeuralScorer
    labels: list[str]

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = load(folder, device="cpu")
        if isinstance(saved, Translator):
            raise InputError(f"--init-from {folder} is a translator. Add --task translate.")
        if not isinstance(saved.scorer, NeuralScorer):
            raise InputError(
                f"--init-from {folder}: only neural models can be fine-tuned, and this is "
                f"--model {saved.scorer.kind}. Train on the old and the new data together."
            )
        return cls(saved.scorer, saved.labels)

    def adopt(self, settings: TrainSettings) -> TrainSettings:
        """Return the settings with this model's shape, refusing any that ask for another."""
        if "embeddings" in settings.chosen():
            logger.warning("--embeddings has no effect with --init-from, which brings its own.")
        settings = replace(settings, embeddings=TrainSettings.embeddings)
        return _with_shape(settings, asdict(self.scorer.network.architecture))

    @torch.no_grad()
    def copy_into(self, network: Network, labels: list[str]) -> None:
        """Copy the encoder, and the output row of every label that this model knows."""
        saved = self.scorer.network
        network.encoder.load_state_dict(saved.encoder.state_dict())
        for row, label in enumerate(labels):
            if label in self.labels:
                network.output.weight[row] = saved.output.weight[self.labels.index(label)]
                network.output.bias[row] = saved.output.bias[self.labels.index(label)]


def start_translator(folder: Path, settings: TrainSettings) -> tuple[Translator, TrainSettings]:
    """Return the translator to fine-tune, and the settings with its shape."""
    saved = load(folder, device="cpu")
    if not isinstance(saved, Translator):
        raise InputError(f"--init-from {folder} is a classifier, which cannot learn to translate.")
    if "vocabulary" in settings.chosen():
        logger.warning("--vocabulary has no effect with --init-from, which brings its own.")
    return saved, _with_shape(settings, asdict(saved.network.shape))


def _with_shape(settings: TrainSettings, shape: dict[str, Any]) -> TrainSettings:
    for name in settings.chosen():
        if name in shape and getattr(settings, name) != shape[name]:
            raise InputError(
                f"{flag(name)} {getattr(settings, name)} does not fit the model in "
                f"{settings.init_from}, which has {flag(name)} {shape[name]}. Leave it out."
            )
    logger.info("Fine-tuning --model %(model)s with --max-length %(max_length)d.", shape)
    return replace(settings, **shape)
