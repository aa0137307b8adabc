"""How well a multi-label classifier does on labelled examples, and where it goes wrong."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from newtoncg.tasks.inspection import ends
from newtoncg.tasks.metrics import label_table, mistake, precision_recall_f1, unseen_labels
from newtoncg.tasks.multilabel.labeller import Labeller
from newtoncg.tasks.multilabel.reading import LabelSet, LabelSets, joined
from newtoncg.tasks.report import Report, Table, lines_of, shorten


class Tally:
    """Counts for each label, added a chunk of rows at a time."""

    def __init__(self, labels: int) -> None:
        self.hits, self.given, self.true, self.known = np.zeros((4, labels), dtype=np.int64)
        self.rows = self.scored = self.exact = self.first_right = 0

    def add(self, probabilities: np.ndarray, chosen: np.ndarray, truth: np.ndarray) -> None:
        """Each is (rows, labels). Where `truth` is -1, no answer is right or wrong."""
        known, truth = truth >= 0, truth > 0
        chosen, scored = chosen & known, known.any(axis=1)
        self.hits += (chosen & truth).sum(axis=0)
        self.given += chosen.sum(axis=0)
        self.true += truth.sum(axis=0)
        self.known += known.sum(axis=0)
        self.rows, self.scored = self.rows + len(truth), self.scored + scored.sum()
        self.exact += (chosen == truth)[scored].all(axis=1).sum()
        likeliest = (probabilities * known).argmax(axis=1)
        self.first_right += truth[np.arange(len(truth)), likeliest].sum()

    def figures(self) -> dict[str, Any]:
        """The baseline gives every text the same labels: as many of the commonest as score best."""
        totals = precision_recall_f1(self.hits.sum(), self.given.sum(), self.true.sum())
        each = list(map(precision_recall_f1, self.hits, self.given, self.true))
        sizes, order = self.given + self.true, np.argsort(-self.true / self.known.clip(min=1))
        true, known = self.true[order].cumsum(), self.known[order].cumsum()
        return {
            "rows": self.rows,
            "micro_f1": totals.pop("f1"),
            "macro_f1": _share(sum(scores["f1"] for scores in each), (sizes > 0).sum()),
            **totals,
            "precision_at_1": _share(self.first_right, self.scored),
            "exact_match": _share(self.exact, self.scored),
            "baseline_micro_f1": float(np.max(2 * true / (known + true[-1]).clip(min=1))),
            "baseline_precision_at_1": _share(true[0], known[0]),
        }

    def by_label(self, labels: Sequence[str]) -> dict[str, dict[str, float]]:
        """Cover the labels that occur in the examples or the answers, as macro F1 does."""
        counts = zip(labels, self.hits, self.given, self.true, strict=True)
        return {
            label: {"rows": int(true), **precision_recall_f1(hits, given, true)}
            for label, hits, given, true in counts
            if given or true
        }


def evaluate(model: Labeller, examples: LabelSets, mistakes: int) -> Report:
    unseen = unseen_labels(
        examples.source, chain(*examples.labels), model.labels, "They count as missed."
    )
    labels = [*model.labels, *unseen]
    tally, errors = Tally(len(labels)), np.zeros(len(examples))
    for rows, known in model.probabilities(examples.texts):
        never = ((0, 0), (0, len(unseen)))
        probabilities, chosen = np.pad(known, never), np.pad(model.choose(known), never)
        truth = marks(examples.labels[rows], labels)
        tally.add(probabilities, chosen, truth)
        errors[rows] = (abs(probabilities - truth) * (chosen != truth) * (truth >= 0)).sum(axis=1)
    worst = [row for row in np.argsort(-errors, kind="stable")[:mistakes] if errors[row]]
    answers = model.answers([examples.texts[row] for row in worst])
    result = tally.figures() | {
        "skipped": len(examples.skipped),
        "unseen_labels": unseen,
        "classes": tally.by_label(labels),
        "mistakes": [
            mistake(examples, row, labels=list(examples.labels[row]), prediction=list(answer))
            for row, answer in zip(worst, answers, strict=True)
        ],
    }
    return _report(result)


def _report(result: dict[str, Any]) -> Report:
    lines = lines_of(
        result,
        "Micro F1        {micro_f1:.3f} (baseline {baseline_micro_f1:.3f}: always the commonest "
        "labels)",
        "Macro F1        {macro_f1:.3f}",
        "Precision at 1  {precision_at_1:.3f} (baseline {baseline_precision_at_1:.3f})",
        "Precision       {precision:.3f}",
        "Recall          {recall:.3f}",
        "Exactly right   {exact_match:.1%}",
        "Rows            {rows:,}",
    )
    classes = dict(sorted(result["classes"].items(), key=lambda item: -item[1]["rows"]))
    header, rows, _ = label_table(["Label", "Rows"], classes, ())
    worst = [
        (row["line"], joined(row["labels"]), joined(row["prediction"]), shorten(row["text"]))
        for row in result["mistakes"]
    ]
    mistakes = Table(["Line", "Labels", "Prediction", "Text"], worst, "Worst mistakes")
    return Report(result, [*lines, Table(header, ends(list(rows))), mistakes])


def marks(rows: Sequence[LabelSet], labels: Sequence[str]) -> np.ndarray:
    """Return (rows, labels): whether each row has each label, or -1 where that is unknown."""
    columns = {label: column for column, label in enumerate(labels)}
    result = np.zeros((len(rows), len(labels)), np.int8 if any(r.unknown for r in rows) else bool)
    for row, names in enumerate(rows):
        for mark, some in (1, names), (-1, names.unknown):
            result[row, [columns[name] for name in some if name in columns]] = mark
    return result


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
