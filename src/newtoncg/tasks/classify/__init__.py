"""Give each text one label."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.inputs import Inputs, read_inputs
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.tasks.classify.reports import evaluation_report, inspection_report
from newtoncg.tasks.families import TEXT_MODELS
from newtoncg.tasks.options import Option
from newtoncg.tasks.report import Report
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data, Fit, Responder, Stored, TaskSpec

if TYPE_CHECKING:
    from newtoncg.tasks.classify.classifier import Classifier
    from newtoncg.tasks.families.minibatch import Tasks


class Classify(TaskSpec[Examples, "Classifier"]):
    model_noun = "classifier"
    data_noun = "labelled texts"
    models = TEXT_MODELS
    uses = frozenset({"class_weight"})
    evaluate_options = (
        Option("mistakes", int, 10, "How many of the most confident mistakes to show.", least=0),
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
        Option("explain", bool, False, "Show the n-grams behind each answer of an ngram model."),
    )

    @property
    def kinds(self) -> Collection[str]:
        from newtoncg.inference.scorers.scorer import KINDS

        return KINDS

    def read(self, data: Data, model: "Classifier | None" = None) -> Examples:
        return read_examples(data.source, data.options, known_labels=model.labels if model else ())

    def inspect(self, rows: Examples, name: str) -> Report:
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

    def restore(self, stored: Stored, device: str) -> "Classifier":
        from newtoncg.inference.scorers.scorer import restore_scorer
        from newtoncg.tasks.classify.classifier import Classifier

        manifest, parts, columns = stored
        scorer = restore_scorer(manifest["kind"], parts, device)
        classifier = Classifier(scorer, manifest["labels"], manifest["temperature"], columns)
        classifier.check()
        return classifier

    def evaluate(self, model: "Classifier", rows: Examples, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.classify.metrics import evaluate

        return evaluation_report(evaluate(model, rows, options["mistakes"]))

    def read_inputs(self, model: "Classifier", file: Path, options: ReadOptions) -> Inputs:
        return read_inputs(file, options, known_labels=model.labels)

    def responder(self, model: "Classifier", options: Mapping[str, Any]) -> Responder:
        from newtoncg.tasks.classify.answers import Answerer

        answerer = Answerer(model, **options)
        return Responder(answerer.columns(), answerer)


SPEC = Classify()
