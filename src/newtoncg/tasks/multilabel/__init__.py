"""Give each text any number of labels."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from newtoncg.data.options import ReadOptions
from newtoncg.tasks.families import UNSMOOTHED_MODELS
from newtoncg.tasks.families.text_task import TextTask, export_scorer
from newtoncg.tasks.families.threshold import THRESHOLD, parse_threshold
from newtoncg.tasks.inspection import examples_report, share_table
from newtoncg.tasks.multilabel.reading import LabelSets, evidence, joined, read_label_sets
from newtoncg.tasks.options import MISTAKES
from newtoncg.tasks.report import Report
from newtoncg.tasks.spec import Data, Exportable, Reply, Responder

if TYPE_CHECKING:
    from newtoncg.tasks.multilabel.labeller import Labeller

logger = logging.getLogger(__name__)


class Multilabel(TextTask["Labeller"]):
    model_noun = "multi-label classifier"
    data_noun = "labelled texts"
    trainer = f"{__name__}.train:prepare"
    model_type = f"{__name__}.labeller:Labeller"
    validated = (
        "{rows:,} rows, which also set the thresholds: micro F1 {micro_f1:.3f} "
        "(baseline {baseline_micro_f1:.3f}), macro F1 {macro_f1:.3f}"
    )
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
        labels = dict(Counter(chain.from_iterable(rows.labels)).most_common())
        sizes = Counter(map(len, rows.labels))
        none, several = sizes[0], len(rows) - sizes[0] - sizes[1]
        about: dict[str, Any] = {"rows_with_none": none, "rows_with_several": several}
        about["unknown_marks"] = sum(len(row.unknown) for row in rows.labels)
        counted = f"{len(labels):,} labels ({several:,} rows with several, {none:,} with none)"
        table = share_table(labels, len(rows))
        return examples_report(name, rows, counted, table, joined, labels=labels, **about)

    def export(self, model: "Labeller") -> Exportable | None:
        thresholds = dict(zip(model.labels, model.thresholds, strict=True))
        return export_scorer(model, "multi_label_classification", config={"thresholds": thresholds})

    def evaluate(self, model: "Labeller", rows: LabelSets, options: Mapping[str, Any]) -> Report:
        from newtoncg.tasks.multilabel.metrics import evaluate

        model = model.with_threshold(parse_threshold(options["threshold"], model.labels))
        return evaluate(model, rows, options["mistakes"])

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
