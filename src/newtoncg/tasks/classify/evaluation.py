"""How well a classifier does on labelled examples, and where it goes wrong."""

from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.limits import MAX_MAGNITUDE
from newtoncg.data.schema.numbers import readings
from newtoncg.tasks.classify.classifier import Classifier, decide
from newtoncg.tasks.families.scoring import CHUNK
from newtoncg.tasks.families.threshold import parse_threshold
from newtoncg.tasks.metrics import label_table, mistake, precision_recall_f1, unseen_labels
from newtoncg.tasks.report import Report, Table, lines_of, shorten

_MIN_PROBABILITIES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_WIDEST_MATRIX = 12
_CONFUSIONS_SHOWN = 15


def evaluate(
    model: Classifier,
    examples: Examples,
    mistakes: int,
    min_probability: float | None = None,
    threshold: str | None = None,
) -> Report:
    """A row with a label that training never saw counts as wrong, and not in the loss.

    Macro F1 is over the labels that occur in the examples or the answers. The `confusion` has rows
    by label and then by answer, without the zeros.
    """
    own = parse_threshold(threshold, model.labels)
    effect = "They count as wrong, and not in the loss."
    unseen = unseen_labels(examples.source, examples.labels, model.labels, effect)
    labels = [*model.labels, *unseen]
    index = {label: position for position, label in enumerate(labels)}
    targets = np.array([index[label] for label in examples.labels])
    known, chunks = targets < len(model.labels), []
    for start in range(0, len(targets), CHUNK):  # So that rows × classes are never held.
        scores = model.log_probabilities(examples.texts[start : start + CHUNK])
        losses = -scores[np.arange(len(scores)), (targets * known)[start : start + CHUNK]]
        chunks.append((*decide(np.exp(scores), own), losses))
    answers, confidence, sureness, losses = map(np.concatenate, zip(*chunks, strict=True))

    def coverage(least: float) -> dict[str, Any]:
        right = (answers == targets)[sureness >= least]
        accuracy = float(right.mean()) if len(right) else None
        answered = len(right) / len(targets)
        return {"min_probability": least, "answered": answered, "answered_accuracy": accuracy}

    pairs = Counter(zip(targets.tolist(), answers.tolist(), strict=True))
    wanted, given = Counter(targets.tolist()), Counter(answers.tolist())
    classes = {
        labels[n]: {"rows": wanted[n]} | precision_recall_f1(pairs[n, n], given[n], wanted[n])
        for n in sorted(wanted | given)
    }
    confusion: dict[str, dict[str, int]] = {}
    for (target, answer), rows in sorted(pairs.items()):
        confusion.setdefault(labels[target], {})[labels[answer]] = rows
    wrong = np.flatnonzero(known & (answers != targets))
    ((majority, majority_rows),) = wanted.most_common(1)
    result = {
        "rows": len(targets),
        "skipped": len(examples.skipped),
        "loss": float(losses[known].mean()),
        "accuracy": float((answers == targets).mean()),
        "macro_f1": fmean(scores["f1"] for scores in classes.values()),
        "majority_label": labels[majority],
        "majority_accuracy": majority_rows / len(targets),
        "unseen_labels": unseen,
        "classes": classes,
        "confusion": confusion,
        "mistakes": [
            mistake(examples, row, label=examples.labels[row], prediction=labels[answers[row]])
            | {"probability": float(confidence[row])}
            for row in wrong[np.argsort(-confidence[wrong], kind="stable")[:mistakes]]
        ],
        "coverage": list(map(coverage, _MIN_PROBABILITIES)),
    }
    asked = {} if min_probability is None else coverage(min_probability)
    return _report(result | _absolute_errors(targets, answers, labels) | asked)


def _absolute_errors(targets: np.ndarray, answers: np.ndarray, labels: list[str]) -> dict[str, Any]:
    """Classes are ordered if there are three or more, each a number like `4` or `4 stars`."""
    parts = [label.partition(" ") for label in labels]
    units = {unit.casefold().removesuffix("s") for _, _, unit in parts}
    values = np.array([min(readings(number).values(), default=np.inf) for number, _, _ in parts])
    if len(labels) < 3 or len(units) > 1 or abs(values).max() > MAX_MAGNITUDE:
        return {}
    truth = values[targets]
    errors = {"mae": values[answers] - truth, "baseline_mae": np.median(truth) - truth}
    return {name: float(abs(error).mean()) for name, error in errors.items()}


def _report(result: dict[str, Any]) -> Report:
    lines = lines_of(
        result | {"right": _percent(result.get("answered_accuracy"))},
        "Rows      {rows:,}",
        "Accuracy  {accuracy:.1%} (majority baseline {majority_accuracy:.1%}: always "
        "{majority_label})",
        "Macro F1  {macro_f1:.3f}",
        "Loss      {loss:.4f}",
        "MAE       {mae:.3f} (baseline {baseline_mae:.3f}: always the median)",
        "Answered  {answered:.1%} at --min-probability {min_probability:g}, with accuracy {right}",
    )
    sure = [
        (f"{least:.2f}", *map(_percent, shares))
        for least, *shares in map(dict.values, result["coverage"])
    ]
    worst = [
        (line or "", label, answer, f"{probability:.3f}", shorten(text))
        for line, text, label, answer, probability in map(dict.values, result["mistakes"])
    ]
    title = "Answering only when sure (predict --min-probability)"
    tables = (
        Table(["Least probability", "Rows answered", "Accuracy on those"], sure, title),
        label_table(["Label", "Rows"], result["classes"], result["unseen_labels"]),
        _confusions(list(result["classes"]), result["confusion"], result["unseen_labels"]),
        Table(["Line", "Label", "Prediction", "Probability", "Text"], worst, "Worst mistakes"),
    )
    return Report(result, [*lines, *tables])


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _confusions(classes: list[str], confusion: dict[str, dict[str, int]], unseen: Any) -> Table:
    """Long labels would not fit above the columns of a matrix, so those are numbered instead."""
    if len(classes) > _WIDEST_MATRIX:
        pairs = [(a, b, rows) for a, row in confusion.items() for b, rows in row.items() if a != b]
        pairs.sort(key=lambda pair: -pair[2])
        title = "Commonest confusions (--json has the whole confusion matrix)"
        return Table(["Label", "Prediction", "Rows"], pairs[:_CONFUSIONS_SHOWN], title)
    labels = [label for label in classes if label not in unseen]
    numbered = sum(len(label) + 2 for label in labels) > 60
    heads = {label: f"#{n}" if numbered else label for n, label in enumerate(classes, 1)}
    rows = [
        (f"{heads[a]} {a}" if numbered else a, *(f"{row.get(b, 0):,}" for b in labels))
        for a, row in confusion.items()
    ]
    title = "Confusion matrix (a row for each label, a column for each prediction)"
    return Table(["", *(heads[label] for label in labels)], rows, title)
