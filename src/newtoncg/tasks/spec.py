"""What a task states. The commands and `load` know a task by this alone."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from newtoncg.data.corpora.inputs import Input, Inputs, read_inputs
from newtoncg.data.glimpse import Glimpse, first_records, glimpse
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.text.cleaning import clean_text
from newtoncg.errors import InputError
from newtoncg.tasks.options import Option
from newtoncg.tasks.report import Block, Report

if TYPE_CHECKING:
    from newtoncg.storage.model_folder import Parts

logger = logging.getLogger(__name__)

_HELD_BACK = re.compile(r"(?<![a-z])(test|dev|val|valid|validation)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Data:
    """The file or folder that a command was given, how to read it, and its `--target`.

    `more` are further files to train on, which are read in the same way.
    """

    source: str
    options: ReadOptions = NO_OPTIONS
    target: Path | None = None
    more: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.more and self.options.labels:
            raise InputError("--labels goes with one file of texts. Join the files of each kind.")
        if len({Path(source).resolve() for source in self.sources}) < len(self.sources):
            raise InputError(f"A file is named twice among {', '.join(self.sources)}.")
        for source in self.more:
            if source not in ("imdb", "-") and not Path(source).exists():
                raise InputError(f"There is no file {source}. Where to write goes after --out.")
        held_back = [source for source in self.sources if _HELD_BACK.search(Path(source).name)]
        if 0 < len(held_back) < len(self.sources):
            logger.warning(
                "%s is trained on too. To only score it, use --validation.", held_back[0]
            )

    @property
    def sources(self) -> tuple[str, ...]:
        return self.source, *self.more

    @cached_property
    def glimpse(self) -> Glimpse:
        """The labels at the top of a table, read once for all the tasks' `claims`."""
        return glimpse(self.source, self.options)

    @cached_property
    def first_records(self) -> list[dict[str, Any]]:
        """The first rows of a table, by the columns' names in lower case, with lists left whole."""
        return first_records(self.source, self.options)


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """One choice of `--model`.

    Attributes:
        convex: It is solved on all rows at once, by Newton-CG and in one process.
        uses: The settings that affect it, beyond those that affect all the task's models.
        tuning_uses: Those that affect it too when `--tune` has it trained in minibatches.
        heads: Its attention heads, which must divide `--width`.
        defaults: Its own values for any of `settings.USUAL`, which come before the task's.
    """

    convex: bool
    uses: frozenset[str] = frozenset()
    tuning_uses: frozenset[str] = frozenset()
    heads: int = 1
    defaults: Mapping[str, Any] = field(default_factory=dict)


class Model(Protocol):
    """A trained model, as `newtoncg.load` returns it. `task` is its task's name in the registry."""

    task: ClassVar[str]

    @property
    def columns(self) -> ColumnNames:
        """The columns of the training file, which `evaluate` and `predict` prefer to a guess."""

    def predict(self, texts: Any) -> list[Any]:
        """Return an answer for each text."""

    def to_stored(self) -> tuple[dict[str, Any], "Parts"]:
        """Return its own entries for `model.json`, with `kind` among them, and its parts."""


class Exportable(Protocol):
    """A model in the layout of another library."""

    def write(self, folder: Path) -> None:
        """Fill an empty folder."""

    def usage(self, folder: str) -> list[str]:
        """Return the lines that tell how to use it."""


class Stored(NamedTuple):
    """What a model's folder holds."""

    manifest: dict[str, Any]
    parts: "Parts"
    columns: ColumnNames


class Reply(NamedTuple):
    """One answer in its three forms: for JSON, for a table, and the fields of a printed line."""

    record: dict[str, Any]
    cells: list[object]
    fields: list[str]


class Responder(NamedTuple):
    """The columns that `predict --out` adds, and what gives a reply to each text of a batch."""

    columns: list[str]
    answer: Callable[[Sequence[Any]], list[Reply]]


RowsT = TypeVar("RowsT")
ModelT = TypeVar("ModelT", bound=Model)


class TaskSpec(ABC, Generic[RowsT, ModelT]):
    """A task. `--help` loads every task's spec, so methods import what is slow when they run.

    Attributes:
        model_noun: What messages call its model, such as "classifier".
        data_noun: What they call its data, such as "labelled texts".
        trainer: The import path of what makes a `families.run.Run` of data and settings.
        model_type: That of its model's class, which has `from_stored`.
        validated: A template for a training record's validation figures, after "Validation on".
        models: The choices of `--model`. The first is the default.
        kinds: The values of `kind` in `model.json` that `restore` opens.
        defaults: Its own values for any of `settings.USUAL`.
        uses: The settings that affect all its models, beyond those that affect every task.
        score: The validation figure by which `--model auto` chooses. Higher is better.
        examples_a_run: About how many rows a network sees if `--epochs` is not given.
        takes_target: Whether its data may be two files, the second named by `--target`.
        takes_labels: Whether `--labels` may name a file with the labels.
        takes_several: Whether `train` may be given several files.
        takes_pairs: Whether `--pair-column` may name a second text.
        raw_texts: Whether its answers depend on every character, so that texts are not cleaned.
        evaluate_options: Its flags of `evaluate`, whose values reach the method of that name.
        predict_options: Its flags of `predict`, whose values reach `responder`.
    """

    model_noun: str
    data_noun: str
    trainer: str
    model_type: str
    validated: str
    models: Mapping[str, ModelSpec]
    defaults: Mapping[str, Any] = MappingProxyType({})
    uses: frozenset[str] = frozenset()
    score: str = "accuracy"
    examples_a_run: int = 45_000
    takes_target: bool = False
    takes_labels: bool = False
    takes_several: bool = False
    takes_pairs: bool = False
    raw_texts: bool = False
    evaluate_options: Sequence[Option] = ()
    predict_options: Sequence[Option] = ()

    @property
    @abstractmethod
    def kinds(self) -> Collection[str]: ...

    @property
    def compared_model(self) -> str:
        """The default model of `compare`: the first that is trained in minibatches, if any is."""
        return min(self.models, key=lambda name: self.models[name].convex)

    def check_options(self, options: ReadOptions) -> None:
        if options.labels and not self.takes_labels:
            raise InputError(f"--labels does not apply to a {self.model_noun}.")
        if options.pair_column and not self.takes_pairs:
            raise InputError(f"--pair-column does not apply to a {self.model_noun}.")

    def claims(self, data: Data) -> bool:
        """Whether the form of the data leaves no doubt that it is for this task.

        This is asked only without `--task`. In doubt, raise an `InputError` that names the flags.
        """
        return False

    @abstractmethod
    def read(self, data: Data, model: ModelT | None = None) -> RowsT:
        """Read rows with their answers, to inspect them or to evaluate `model` on them."""

    @abstractmethod
    def inspect(self, rows: RowsT, name: str) -> Report:
        """Show how the file of this name was read."""

    def headline(self, validation: dict[str, Any]) -> str:
        return self.validated.format(**validation)

    def closing(self, report: dict[str, Any]) -> Sequence[Block]:
        """Return what `train` shows last, given its report."""
        return ()

    def restore(self, stored: Stored, device: str) -> ModelT:
        """Rebuild a model. A `ValueError` or a `KeyError` is reported as a damaged folder."""
        return resolve_name(self.model_type).from_stored(stored, device)

    @abstractmethod
    def evaluate(self, model: ModelT, rows: RowsT, options: Mapping[str, Any]) -> Report:
        """Score the model on rows that `read` gave."""

    def read_inputs(self, model: ModelT, file: Path, options: ReadOptions) -> Inputs:
        """Open the texts to predict for, as a stream."""
        inputs = read_inputs(file, options)
        return replace(inputs, items=map(_as_given, inputs.items)) if self.raw_texts else inputs

    @abstractmethod
    def responder(self, model: ModelT, options: Mapping[str, Any]) -> Responder:
        """Return how `predict` answers."""

    def export(self, model: ModelT) -> Exportable | None:
        """Return the model as `transformers` would hold it, if that has its architecture."""
        return None

    def as_onnx(self, model: ModelT) -> ModelT:
        """Return the model with ONNX graphs for networks. A task that can also has `probe`."""
        raise InputError(f"--format onnx does not apply to a {self.model_noun}.")


def _as_given(item: Input) -> Input:
    """Undo the cleaning of a text. One that joins several cells has no other form."""
    cells = (cell for cell in item.cells if isinstance(cell, str))
    return item._replace(text=next((c for c in cells if clean_text(c) == item.text), item.text))
