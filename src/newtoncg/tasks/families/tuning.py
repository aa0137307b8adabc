"""Training a pretrained encoder's own weights, for `--tune lora` and `--tune all`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from newtoncg.data.vectors.coverage import warn_if_foreign
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.adapters import add_adapters

if TYPE_CHECKING:
    from newtoncg.inference.scorers.encoder import Encoder


def fetch_encoder(settings: TrainSettings, texts: Sequence[str]) -> "Encoder":
    """Load the encoder that is to learn these texts."""
    from newtoncg.inference.scorers.encoder import Encoder  # It needs an extra.

    encoder = Encoder.fetch(settings.embeddings, settings.max_length, torch.device("cpu"))
    warn_if_foreign(encoder.tokenizer, texts, encoder.name)
    return encoder


def make_trainable(network: Any, settings: TrainSettings) -> Callable[[], object]:
    """Let the weights that `--tune` names learn. Call the result when training is over."""
    if settings.tune == "lora":
        return add_adapters(network)
    network.get_input_embeddings().sparse = settings.optimizer == "newton-cg"
    return lambda: None
