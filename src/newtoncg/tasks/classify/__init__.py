"""Give each text one label."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.options import ReadOptions
from newtoncg.tasks.families.text_task import TextTask, export_scorer
from newtoncg.tasks.families.threshold import THRESHOLD
from newtoncg.tasks.options import MISTAKES, Option
from newtoncg.tasks.report import Report
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data, Fit, Responder, Stored

if TYPE_CHECKING:
    from newtoncg.inference.exporting import Export
    from newtoncg.inference.scorers.scorer import Scorer
    from newtoncg.tasks.classify.classifier import Classifier
    from newtoncg.tasks.families.minibatch import Tasks


class Classify(TextTask["Classifier"]):
    model_noun = "classifier"
    data_noun = "labelled texts"
    uses = frozenset({"class_weight"})
    evaluate_options = (
        MISTAKES,
        Option(
            "min_probability",
            float,
            None,
            "Also score only the rows that predict would answer with this flag.",
            least=0,
            most=1,
        ),
        THRESHOLD,
    )
    predict_options = (
        Option("top_k", int, 1, "How many of the likeliest labels to give.", least=1),
        Option(
            "min_probability",
            float,
            0.0,
            "Give no label when the likeliest has a lower probability than this.",
            least=0,
            most=1,
        ),
        THRESHOLD,
        Option(
            "explain",
            bool,
            False,
            "Show up to five n-grams behind each answer of an ngram model, with how far each lifts "
            "the label's uncalibrated score above the mean of all labels.",
        ),
    )

    def read_examples(self, source: str, options: ReadOptions, known: Sequence[str]) -> Examples:
        from newtoncg.data.corpora.read_examples import read_examples

        return read_examples(source, options, known_labels=known)

    def inspect(self, rows: Examples, name: str) -> Report:
        from newtoncg.tasks.classify.reports import inspection_report

        return inspection_report(rows, name)

    def prepare(self, data: Data, settings: TrainSettings) -> Fit:
        from newtoncg.tasks.classify.train import read_training_examples, train_classifier

        examples = read_training_examples(data, settings)
        return partial(train_classifier, examples, settings, data.options)

    def headline(self, validation: dict[str, Any]) -> str:
        return "{rows:,} rows: accuracy {accuracy:.1%}, calibrated loss {loss:.4f}".format(
            **validation
        )

    def networks(self, data: Data, settings: TrainSettings) -> "Tasks":
        from newtoncg.tasks.classify.train import pose_problem, read_training_examples
        from newtoncg.tasks.families.neural import networks_for

        examples = read_training_examples(data, settings)
        return networks_for(pose_problem(examples, settings, data.options))

    def rebuild(self, scorer: "Scorer", stored: Stored) -> "Classifier":
        from newtoncg.tasks.classify.classifier import Classifier

        manifest, _, columns = stored
        classifier = Classifier(scorer, manifest["labels"], manifest["temperature"], columns)
        classifier.check()
        return classifier

    def export(self, model: "Classifier") -> "Export | None":
        return export_scorer(model, "single_label_classification", scale=1 / model.temperature)

    def evaluate(self, model: "Classifier", rows: Examples, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.classify.metrics import evaluate
        from newtoncg.tasks.classify.reports import evaluation_report

        return evaluation_report(evaluate(model, rows, **options))

    def responder(self, model: "Classifier", options: Mapping[str, Any]) -> Responder:
        from newtoncg.tasks.classify.answers import Answerer

        answerer = Answerer(model, **options)
        return Responder(answerer.columns(), answerer)


SPEC = Classify()
