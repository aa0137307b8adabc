"""Give each text one label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.tasks.families import TEXT_MODELS
from newtoncg.tasks.families.text_task import TextTask, export_scorer
from newtoncg.tasks.families.threshold import THRESHOLD
from newtoncg.tasks.inspection import examples_report, share_table
from newtoncg.tasks.options import MISTAKES, Option
from newtoncg.tasks.report import Report
from newtoncg.tasks.spec import Exportable, Responder

if TYPE_CHECKING:
    from newtoncg.tasks.classify.classifier import Classifier

_ALSO = "Also score only the rows that predict would answer with this flag."
_WITHHOLD = "Give no label when the likeliest has a lower probability than this."


class Classify(TextTask["Classifier"]):
    model_noun = "classifier"
    data_noun = "labelled texts"
    trainer = f"{__name__}.train:prepare"
    model_type = f"{__name__}.classifier:Classifier"
    validated = "{rows:,} rows: accuracy {accuracy:.1%}, calibrated loss {loss:.4f}"
    models = TEXT_MODELS
    uses = frozenset({"class_weight"})
    evaluate_options = (MISTAKES, Option("min_probability", float, None, _ALSO, 0, 1), THRESHOLD)
    predict_options = (
        Option("top_k", int, 1, "How many of the likeliest labels to give.", least=1),
        Option("min_probability", float, 0.0, _WITHHOLD, 0, 1),
        THRESHOLD,
        Option("explain", bool, False, "Show up to five n-grams behind an ngram model's answer."),
    )

    def read_examples(self, source: str, options: ReadOptions, known: Sequence[str]) -> Examples:
        return read_examples(source, options, known_labels=known)

    def inspect(self, rows: Examples, name: str) -> Report:
        labels = dict(Counter(rows.labels).most_common())
        counted, table = f"{len(labels):,} labels", share_table(labels, len(rows))
        return examples_report(name, rows, counted, table, labels=labels)

    def export(self, model: "Classifier") -> Exportable | None:
        return export_scorer(model, "single_label_classification", scale=1 / model.temperature)

    def evaluate(self, model: "Classifier", rows: Examples, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.classify.evaluation import evaluate

        return evaluate(model, rows, **options)

    def responder(self, model: "Classifier", options: Mapping[str, Any]) -> Responder:
        from newtoncg.tasks.classify.answers import responder

        return responder(model, **options)


SPEC = Classify()
