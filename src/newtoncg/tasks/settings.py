"""What to train and how: the one source of defaults for the command line and for Python."""

import logging
import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError
from newtoncg.tasks import registry
from newtoncg.tasks.options import flag
from newtoncg.tasks.spec import TaskSpec

logger = logging.getLogger(__name__)

OptimizerName = Literal["newton-cg", "classic", "adam", "rmsprop", "adagrad", "sgd"]

_FIRST_ORDER = {"adam", "rmsprop", "adagrad", "sgd"}
_LIMITS = {"width": 4096, "layers": 48, "max_length": 1_000_000, "vocabulary": 100_000}
_FEWEST_SUBWORDS = 257  # Every byte, and the end of a sentence.
_EVERY_TASK_USES = {"task", "model", "optimizer", "limit", "seed", "init_from", "clip"}
_EVERY_TASK_USES |= {"validation", "validation_labels"}

# The `defaults` of a task, and then those of its model, may replace any of these.
USUAL: dict[str, Any] = {
    "embeddings": "sentence-transformers/all-MiniLM-L6-v2",
    "tune": "head",
    "validation": 0.1,
    "max_length": 512,
    "width": 64,
    "layers": 1,
    "label_smoothing": 0.0,
    "batch_size": 64,
}
_TUNING_BATCH = 32  # A few epochs must give enough steps, and an encoder's states take memory.
_BY_TASK: Any = None  # Replaced by the task's default as the settings are made.


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The settings of one training run. Each is a flag of `newtoncg train`."""

    task: str = registry.DEFAULT
    """What to learn. By default, the data tells."""
    model: str = _BY_TASK
    """The kind of model."""
    time: float = 300
    """Seconds for --model auto."""
    optimizer: OptimizerName = "newton-cg"
    """What trains a network."""
    validation: float | Path = _BY_TASK
    """A share of the rows, or a file."""
    validation_target: Path | None = None
    """The translations of that file."""
    validation_labels: Path | None = None
    """The labels of that file."""
    limit: int | None = None
    """Use a random sample of this many rows."""
    class_weight: Literal["none", "balanced"] = "none"
    """Whether rare classes count more."""
    seed: int = 0
    """Fixes all that is random."""
    device: str = "auto"
    """cpu, mps, cuda or cuda:N."""

    embeddings: str = _BY_TASK
    """A Hugging Face model, a vector file, or random."""
    embeddings_encoding: str = "utf-8"
    """The encoding of a vector file."""
    train_embeddings: bool = False
    """Train pretrained embeddings too."""
    tune: Literal["head", "lora", "all"] = _BY_TASK
    """What learns in --model pretrained."""
    init_from: Path | None = None
    """Go on training this saved network."""
    vocabulary: int = 5000
    """The most subwords to learn."""
    max_length: int = _BY_TASK
    """Tokens read at once."""
    width: int = _BY_TASK
    """Units in a layer."""
    layers: int = _BY_TASK
    """Layers of a transformer."""
    activation: Literal["tanh", "relu", "gelu"] = "relu"
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    pooling: Literal["last", "attention"] = "last"
    """How an RNN sums up."""
    attention: Literal["additive", "dot", "none"] = "additive"
    """In a translator."""
    dropout: float = 0.1
    label_smoothing: float = _BY_TASK

    epochs: int | None = None
    """Passes over the data; more for small files."""
    batch_size: int = _BY_TASK
    """Rows in a step."""
    lr: float | None = None
    """The learning rate; newton-cg needs none."""
    clip: float | None = None
    """The longest gradient, for first-order optimizers."""

    def __post_init__(self) -> None:
        usual_batch = self.batch_size is _BY_TASK
        for name, default in task_defaults(self.task, self.model).items():
            if getattr(self, name) is _BY_TASK:
                object.__setattr__(self, name, default)
        self._check_values()
        self._check_combination()
        if usual_batch and (self.tuned or (self.init_from and self.tune != "head")):
            object.__setattr__(self, "batch_size", min(self.batch_size, _TUNING_BATCH))

    def _check_values(self) -> None:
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
        for name in ("lr", "clip", "time"):
            size = getattr(self, name)
            self._require(name, size is None or 0 < size < math.inf, "a number above 0")
        self._require("seed", 0 <= self.seed < 2**32, f"from 0 to {2**32 - 1}")
        self._require("vocabulary", self.vocabulary >= _FEWEST_SUBWORDS, "above 256")
        for name in ("dropout", "label_smoothing"):
            self._require(name, 0 <= getattr(self, name) < 1, "at least 0 and below 1")
        if not isinstance(self.validation, Path):
            self._require("validation", 0 < self.validation < 1, "a file, or between 0 and 1")

    def _check_combination(self) -> None:
        models = self.spec.models
        self._require("model", self.model in models, f"one of {', '.join(models)} to {self.task}")
        if self.validation_target and not self.validation_file:
            raise InputError("--validation-target needs --validation FILE, with its sources.")
        if self.validation_labels and not self.validation_file:
            raise InputError("--validation-labels needs --validation FILE, with its texts.")
        if self.validation_labels and not self.spec.takes_labels:
            raise InputError(f"--validation-labels does not apply to --task {self.task}.")
        heads = models[self.model].heads
        self._require(
            "width", self.width % heads == 0, f"a multiple of {heads}, the number of heads"
        )
        if self.auto and (self.init_from or self.optimizer != "newton-cg"):
            raise InputError("--model auto takes no --init-from or --optimizer. Name a model.")
        if self.convex and self.optimizer != "newton-cg":
            raise InputError(
                f"--optimizer {self.optimizer} cannot train --model {self.model}, which Newton-CG "
                "solves exactly. Choose a neural model, such as --model "
                f"{self.spec.compared_model}."
            )

    @property
    def spec(self) -> TaskSpec:
        return registry.find(self.task)

    @property
    def convex(self) -> bool:
        """Whether the model is solved on all rows at once. `init_from` brings a neural one."""
        return self.spec.models[self.model].convex and self.init_from is None and not self.tuned

    @property
    def auto(self) -> bool:
        return self.model == "auto"

    @property
    def tuned(self) -> bool:
        """Whether `tune` has a pretrained model's own weights trained."""
        return self.tune != "head" and "tune" in self.spec.models[self.model].uses

    @property
    def validation_file(self) -> Path | None:
        return self.validation if isinstance(self.validation, Path) else None

    def shape(self, kind: Any) -> Any:
        """Fill a network's dataclass, each of whose fields is the setting of the same name."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})

    def validation_options(self, options: ReadOptions) -> ReadOptions:
        """Return how to read the validation file, given how the training file was."""
        labels = str(self.validation_labels) if self.validation_labels else None
        if options.labels and not labels and self.validation_file:
            options = replace(options, label_column=None)  # It named a column of the labels' file.
        return replace(options, labels=labels)

    def chosen(self) -> list[str]:
        """Name the settings that differ from the defaults of the task and its model."""
        usual = {"model": task_defaults(self.task)["model"]}
        defaults = vars(TrainSettings(task=self.task, model=self.model)) | usual
        return [name for name, default in defaults.items() if getattr(self, name) != default]

    def _used(self) -> set[str]:
        spec, own = self.spec, self.spec.models[self.model]
        return _EVERY_TASK_USES.union(spec.uses, own.uses, own.tuning_uses if self.tuned else ())

    def warn_of_unused(self) -> None:
        """Say of each chosen setting that has no effect why it has none."""
        spec, own = self.spec, self.spec.models[self.model]
        for name in self.chosen():
            if name not in self._used():
                others_use = any(name in model.uses for model in spec.models.values())
                cause = f"--model {self.model}" if others_use else f"--task {self.task}"
                remedy = " Add --tune lora or --tune all." if name in own.tuning_uses else ""
                remedy += " Add --model auto." * (name == "time" and others_use)
                logger.warning("%s has no effect on %s.%s", flag(name), cause, remedy)
        if self.clip is not None and self.optimizer not in _FIRST_ORDER:
            logger.warning("--clip has no effect on --optimizer %s.", self.optimizer)

    def as_json(self) -> dict[str, Any]:
        values = vars(self).items()
        return {name: str(value) if isinstance(value, Path) else value for name, value in values}

    def in_effect(self) -> dict[str, Any]:
        """Return the settings as JSON values, with None for those that had no effect."""
        used = self._used() - ({"embeddings", "vocabulary"} if self.init_from else set())
        return {name: value if name in used else None for name, value in self.as_json().items()}

    def identity(self) -> dict[str, Any]:
        """Name the flags that a resumed run must share with the first. It may change device."""
        free = {"device"} if self.auto else {"device", "time"}  # Stored comparisons have no time.
        return {flag(name): value for name, value in self.as_json().items() if name not in free}

    def _require(self, name: str, holds: bool, requirement: str) -> None:
        if not holds:
            raise InputError(f"{flag(name)} must be {requirement}, not {getattr(self, name)}.")


def task_defaults(task: str, model: str | None = None) -> dict[str, Any]:
    """Return the defaults that depend on the task, or on its model."""
    spec = registry.find(task)
    model = model or next(iter(spec.models))
    own = spec.models[model].defaults if model in spec.models else {}
    return {"model": model, **USUAL, **spec.defaults, **own}
