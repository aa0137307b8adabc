"""The part of a task's spec that follows from using the shared models."""

import logging
from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.inputs import Inputs, read_inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.tagged.reading import has_token_rows
from newtoncg.data.text.pairing import as_given
from newtoncg.errors import InputError
from newtoncg.tasks.spec import Data, Exportable, Model, TaskSpec

if TYPE_CHECKING:
    from newtoncg.inference.scorers.scorer import Scorer

logger = logging.getLogger(__name__)


class ScoringModel(Model, Protocol):
    @property
    def scorer(self) -> "Scorer": ...

    @property
    def labels(self) -> list[str]:
        """The names of the scorer's outputs."""


ModelT = TypeVar("ModelT", bound=ScoringModel)


class TextTask(TaskSpec[Examples, ModelT]):
    """A task that maps a text, or a pair of texts, to a row of scores."""

    takes_pairs = takes_labels = takes_several = True

    @property
    def kinds(self) -> Collection[str]:
        from newtoncg.inference.scorers.scorer import KINDS

        return KINDS

    def read(self, data: Data, model: ModelT | None = None) -> Examples:
        if model is None:
            return self.read_all(data)
        return self.read_examples(data.source, _fitting(data.options, model), model.labels)

    def read_all(self, data: Data, known: Sequence[str] = ()) -> Examples:
        """Read each file in turn, preferring the first one's columns and the spellings so far."""
        if (path := Path(data.source)).is_file() and has_token_rows(path, data.options):
            logger.warning(
                "%s holds tagged sentences, but each word is a text. Try --task tag.", path
            )
        examples = self.read_examples(data.source, data.options, known)
        paired = bool(data.options.pair_column)
        options = replace(data.options, trained_on=examples.columns, trained_on_pairs=paired)
        for source in data.more:
            part = self.read_examples(source, options, label_names(examples, known))
            logger.info("%s adds %d rows to the %d so far.", source, len(part), len(examples))
            texts, labels = examples.texts + part.texts, examples.labels + part.labels
            name = f"{examples.source} + {source}"
            examples = Examples(texts, labels, source=name, columns=examples.columns)
        return examples

    @abstractmethod
    def read_examples(self, source: str, options: ReadOptions, known: Sequence[str]) -> Examples:
        """Read a source. `known` are a model's labels."""

    def read_inputs(self, model: ModelT, file: Path, options: ReadOptions) -> Inputs:
        return read_inputs(file, _fitting(options, model), known_labels=model.labels)

    def as_onnx(self, model: Any) -> Any:
        from newtoncg.inference.tracing import as_onnx

        return replace(model, scorer=as_onnx(model.scorer, len(model.labels)))

    def probe(self, model: Any, texts: Sequence[str]) -> Any:
        """Return the rows of figures by which a graph is compared with its model."""
        return model.predict_proba(as_given(texts))


def export_scorer(model: ScoringModel, problem_type: str, **more: Any) -> Exportable | None:
    """Export a fine-tuned encoder. `more` are fields of `Export`."""
    scorer: Any = model.scorer
    if scorer.kind.removesuffix("-pair") != "tuned":
        return None
    from newtoncg.inference.exporting import Export

    more = {"labels": model.labels, **more}
    config = {"problem_type": problem_type, **more.pop("config", {})}
    line = "transformers.pipeline('text-classification', FOLDER)(text, top_k=None, truncation=True)"
    return Export(scorer, [line], config=config, **more)


def label_names(examples: Examples, known: Sequence[str]) -> list[str]:
    """Return the `known` labels and those of the examples, by which more files are spelled."""
    seen = (label if isinstance(label, tuple) else (label,) for label in set(examples.labels))
    return sorted({*known, *(name for names in seen for name in names if isinstance(name, str))})


def _fitting(options: ReadOptions, model: ScoringModel) -> ReadOptions:
    from newtoncg.inference.scorers.scorer import takes_pairs

    if options.pair_column and not takes_pairs(model.scorer):
        raise InputError("--pair-column does not apply: this model was trained on single texts.")
    return replace(options, trained_on_pairs=takes_pairs(model.scorer))
