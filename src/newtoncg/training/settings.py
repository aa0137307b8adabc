"""What to train and how: the one source of defaults for the command line and for Python."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args, get_origin

from newtoncg.errors import InputError

ModelName = Literal["ngram", "mlp", "rnn", "lstm", "gru", "attention", "transformer", "pretrained"]
OptimizerName = Literal["newton-cg", "classic", "adam", "rmsprop", "adagrad", "sgd"]

_RECURRENT = {"rnn", "lstm", "gru"}
_NEURAL = {"mlp", "attention", "transformer", *_RECURRENT}
_FIRST_ORDER = {"adam", "rmsprop", "adagrad", "sgd"}
_LIMITS = {"width": 4096, "layers": 48, "max_length": 1_000_000}
_MODELS_THAT_USE = {
    "embeddings": {"pretrained", *_NEURAL},
    "embeddings_encoding": _NEURAL,
    "train_embeddings": _NEURAL,
    "max_length": {"pretrained", *_NEURAL},
    "width": _NEURAL,
    "layers": {"transformer"},
    "activation": {"mlp", "transformer"},
    "positions": {"mlp", "transformer"},
    "pooling": _RECURRENT,
    "dropout": _NEURAL,
    "epochs": _NEURAL,
    "batch_size": _NEURAL,
    "lr": _NEURAL,
    "device": {"pretrained", *_NEURAL},
}


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The settings of one training run. Each is a flag of `newtoncg train`."""

    task: Literal["classify"] = "classify"
    """What the model learns to do."""
    model: ModelName = "ngram"
    """The kind of model. ngram and pretrained are linear; the others are neural networks."""
    optimizer: OptimizerName = "newton-cg"
    """What trains a neural model."""
    validation: float | Path = 0.1
    """The share of the rows to validate on, or a file of other rows."""
    limit: int | None = None
    """Use a random sample of this many rows."""
    class_weight: Literal["none", "balanced"] = "none"
    """With balanced, every class counts the same however rare it is."""
    seed: int = 0
    """Fixes the split, the initial weights, the batches and dropout."""
    device: str = "auto"
    """cpu, cuda or cuda:N. auto takes CUDA when there is one."""

    embeddings: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A word-vector file, a Hugging Face model name or folder, or random."""
    embeddings_encoding: str = "utf-8"
    """The text encoding of a word-vector file."""
    train_embeddings: bool = False
    """Train pretrained embeddings too. Random ones are always trained."""
    init_from: Path | None = None
    """Fine-tune the neural model saved in this folder."""
    max_length: int = 512
    """Tokens read from the start of each text, up to 1,000,000."""
    width: int = 64
    """Units in a hidden layer, up to 4,096."""
    layers: int = 1
    """Layers of the transformer, up to 48."""
    activation: Literal["tanh", "relu", "gelu"] = "relu"
    """The nonlinearity of mlp and transformer."""
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    """How mlp and transformer encode word order."""
    pooling: Literal["last", "attention"] = "last"
    """How rnn, lstm and gru sum up a text: by their final states or by self-attention."""
    dropout: float = 0.1
    """The share of features dropped before the output layer."""

    epochs: int | None = None
    """Passes over the data. By default from 2 on large files to 40 on small ones."""
    batch_size: int = 64
    """The most examples in a step, over all processes."""
    lr: float | None = None
    """The learning rate. Each optimizer has its own default; newton-cg needs no tuning."""
    clip: float | None = None
    """Clip the gradient of a first-order optimizer to this norm."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if get_origin(field.type) is Literal:
                choices = get_args(field.type)
                known = getattr(self, field.name) in choices
                self._require(field.name, known, f"one of {', '.join(choices)}")
        for name in ("limit", "max_length", "width", "layers", "epochs", "batch_size"):
            count = getattr(self, name)
            self._require(name, count is None or count >= 1, "at least 1")
        for name, most in _LIMITS.items():
            self._require(name, getattr(self, name) <= most, f"at most {most:,}")
        for name in ("lr", "clip"):
            size = getattr(self, name)
            self._require(name, size is None or 0 < size < math.inf, "a number above 0")
        self._require("seed", 0 <= self.seed < 2**32, f"from 0 to {2**32 - 1}")
        self._require("dropout", 0 <= self.dropout < 1, "at least 0 and below 1")
        if not isinstance(self.validation, Path):
            self._require("validation", 0 < self.validation < 1, "a file, or between 0 and 1")
        if self.model in ("attention", "transformer"):
            self._require("width", self.width % 4 == 0, "a multiple of 4, the number of heads")
        if self.convex and self.optimizer != "newton-cg":
            raise InputError(
                f"--optimizer {self.optimizer} cannot train --model {self.model}, which Newton-CG "
                "solves exactly. Choose a neural model, such as --model attention."
            )

    @property
    def convex(self) -> bool:
        """Whether the model is solved on all rows at once. `init_from` brings a neural one."""
        return self.model not in _NEURAL and self.init_from is None

    def chosen(self) -> list[str]:
        """Name the settings that differ from their defaults."""
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]

    def unused(self) -> list[str]:
        """Say of each chosen setting that has no effect why it has none."""
        reasons = [
            f"{flag(name)} has no effect on --model {self.model}"
            for name in self.chosen()
            if name in _MODELS_THAT_USE and self.model not in _MODELS_THAT_USE[name]
        ]
        if self.clip is not None and self.optimizer not in _FIRST_ORDER:
            reasons.append(f"--clip has no effect on --optimizer {self.optimizer}")
        return reasons

    def _require(self, name: str, holds: bool, requirement: str) -> None:
        if not holds:
            raise InputError(f"{flag(name)} must be {requirement}, not {getattr(self, name)}.")


def flag(name: str) -> str:
    """Spell a setting as the command line does."""
    return "--" + name.replace("_", "-")
