"""How well a multi-label classifier does on labelled examples, and where it goes wrong."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from newtoncg.data.text.pairing import shown
from newtoncg.tasks.metrics import precision_recall_f1, unseen_labels
from newtoncg.tasks.multilabel.labeller import Labeller
from newtoncg.tasks.multilabel.reading import LabelSets


class Tally:
    """Counts for each label, added a chunk of rows at a time."""

    def __init__(self, labels: int) -> None:
        self.hits, self.given, self.true = np.zeros((3, labels), dtype=np.int64)
        self.rows = self.exact = self.first_right = 0

    def add(self, probabilities: np.ndarray, chosen: np.ndarray, truth: np.ndarray) -> None:
        """Each is (rows, labels)."""
        self.hits += (chosen & truth).sum(axis=0)
        self.given += chosen.sum(axis=0)
        self.true += truth.sum(axis=0)
        self.rows += len(truth)
        self.exact += int((chosen == truth).all(axis=1).sum())
        self.first_right += int(truth[np.arange(len(truth)), probabilities.argmax(axis=1)].sum())

    def figures(self) -> dict[str, Any]:
        """The baseline gives every text the same labels: as many of the commonest as score best."""
        totals = precision_recall_f1(self.hits.sum(), self.given.sum(), self.true.sum())
        each = list(map(precision_recall_f1, self.hits, self.given, self.true))
        sizes, true = self.given + self.true, np.sort(self.true)[::-1]
        blind = 2 * true.cumsum() / (self.rows * np.arange(1, len(true) + 1) + true.sum())
        return {
            "rows": self.rows,
            "micro_f1": totals.pop("f1"),
            "macro_f1": _share(sum(scores["f1"] for scores in each), (sizes > 0).sum()),
            **totals,
            "precision_at_1": self.first_right / self.rows,
            "exact_match": self.exact / self.rows,
            "baseline_micro_f1": float(blind.max()),
            "baseline_precision_at_1": _share(true[0], self.rows),
        }

    def by_label(self, labels: Sequence[str]) -> dict[str, dict[str, float]]:
        """Cover the labels that occur in the examples or the answers, as macro F1 does."""
        counts = zip(labels, self.hits, self.given, self.true, strict=True)
        return {
            label: {"rows": int(true), **precision_recall_f1(hits, given, true)}
            for label, hits, given, true in counts
            if given or true
        }


def evaluate(model: Labeller, examples: LabelSets, mistakes: int) -> dict[str, Any]:
    """Return what `evaluate --json` prints."""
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
        errors[rows] = (abs(probabilities - truth) * (chosen != truth)).sum(axis=1)
    worst = [row for row in np.argsort(-errors, kind="stable")[:mistakes] if errors[row]]
    answers = model.answers([examples.texts[row] for row in worst])
    return tally.figures() | {
        "skipped": len(examples.skipped),
        "unseen_labels": unseen,
        "classes": tally.by_label(labels),
        "mistakes": [
            {
                "line": examples.lines[row],
                "text": shown(examples.texts[row]),
                "labels": list(examples.labels[row]),
                "prediction": list(answer),
            }
            for row, answer in zip(worst, answers, strict=True)
        ],
    }


def marks(rows: Sequence[Sequence[str]], labels: Sequence[str]) -> np.ndarray:
    """Return (rows, labels): whether each row has each label."""
    columns = {label: column for column, label in enumerate(labels)}
    result = np.zeros((len(rows), len(labels)), dtype=bool)
    for row, names in enumerate(rows):
        result[row, [columns[name] for name in names if name in columns]] = True
    return result


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
