"""Give each text any number of labels."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from newtoncg.data.options import ReadOptions
from newtoncg.tasks.families import UNSMOOTHED_MODELS
from newtoncg.tasks.families.text_task import TextTask, export_scorer
from newtoncg.tasks.families.threshold import THRESHOLD, parse_threshold
from newtoncg.tasks.multilabel.reading import LabelSets, evidence, read_label_sets
from newtoncg.tasks.multilabel.reports import evaluation_report, inspection_report
from newtoncg.tasks.options import MISTAKES
from newtoncg.tasks.report import Report
from newtoncg.tasks.spec import Data, Reply, Responder, Stored

if TYPE_CHECKING:
    from newtoncg.inference.exporting import Export
    from newtoncg.inference.scorers.scorer import Scorer
    from newtoncg.tasks.multilabel.labeller import Labeller

logger = logging.getLogger(__name__)


class Multilabel(TextTask["Labeller"]):
    model_noun = "multi-label classifier"
    data_noun = "labelled texts"
    trainer = f"{__name__}.train:prepare"
    models, score = UNSMOOTHED_MODELS, "micro_f1"
    evaluate_options = (MISTAKES, THRESHOLD)
    predict_options = (THRESHOLD,)

    def claims(self, data: Data) -> bool:
        if found := evidence(data.glimpse, data.options):
            logger.info("%s, so the task is multilabel.", found)
        return bool(found)

    def read_examples(self, source: str, options: ReadOptions, known: Sequence[str]) -> LabelSets:
        return read_label_sets(source, options, known)

    def inspect(self, rows: LabelSets, name: str) -> Report:
        return inspection_report(rows, name)

    def headline(self, validation: dict[str, Any]) -> str:
        return (
            "{rows:,} rows, which also set the thresholds: micro F1 {micro_f1:.3f} "
            "(baseline {baseline_micro_f1:.3f}), macro F1 {macro_f1:.3f}"
        ).format(**validation)

    def rebuild(self, scorer: "Scorer", stored: Stored) -> "Labeller":
        from newtoncg.tasks.multilabel.labeller import Labeller

        entries = (stored.manifest[name] for name in ("labels", "thresholds", "at_least_one"))
        labels, thresholds, at_least_one = entries
        model = Labeller(scorer, labels, thresholds, at_least_one, stored.columns)
        model.check()
        return model

    def export(self, model: "Labeller") -> "Export | None":
        thresholds = dict(zip(model.labels, model.thresholds, strict=True))
        return export_scorer(model, "multi_label_classification", config={"thresholds": thresholds})

    def evaluate(self, model: "Labeller", rows: LabelSets, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.multilabel.metrics import evaluate

        model = model.with_threshold(parse_threshold(options["threshold"], model.labels))
        return evaluation_report(evaluate(model, rows, options["mistakes"]))

    def responder(self, model: "Labeller", options: Mapping[str, Any]) -> Responder:
        model = model.with_threshold(parse_threshold(options["threshold"], model.labels))
        # A joint that no label holds, if there is one, so that the table reads back.
        joint = min("|;,#", key=lambda mark: any(mark in label for label in model.labels))

        def reply(answer: dict[str, float]) -> Reply:
            labels, shares = joint.join(answer), joint.join(f"{p:.4f}" for p in answer.values())
            record = {"labels": list(answer), "probabilities": list(answer.values())}
            return Reply(record, [labels, shares], [labels, shares] if answer else ["(none)"])

        def answer(texts: Sequence[str]) -> list[Reply]:
            return list(map(reply, model.answers(texts)))

        return Responder(["prediction", "probability"], answer)


SPEC = Multilabel()
