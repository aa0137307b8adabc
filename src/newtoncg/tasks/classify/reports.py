"""What `inspect` and `evaluate` show of labelled texts."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.summary import summarise
from newtoncg.tasks.inspection import examples_report, share_table
from newtoncg.tasks.report import Report, Table, shorten

if TYPE_CHECKING:
    from newtoncg.tasks.classify.metrics import Evaluation

_WIDEST_MATRIX = 12
_CONFUSIONS_SHOWN = 15


def inspection_report(examples: Examples, name: str) -> Report:
    labels = dict(Counter(examples.labels).most_common())
    summary, table = summarise(examples, labels=labels), share_table(labels, len(examples))
    return examples_report(summary, name, examples.unit, f"{len(labels):,} labels", table)


def evaluation_report(result: "Evaluation") -> Report:
    lines = [
        f"Rows      {result.rows:,}",
        f"Accuracy  {result.accuracy:.1%} (majority baseline {result.majority_accuracy:.1%}: "
        f"always {result.majority_label})",
        f"Macro F1  {result.macro_f1:.3f}",
        f"Loss      {result.loss:.4f}",
    ]
    record = asdict(result)
    if errors := record.pop("ordered"):
        lines.append(
            "MAE       {mae:.3f} (baseline {baseline_mae:.3f}: always the median)".format(**errors)
        )
    if asked := record.pop("asked") or {}:
        lines.append(
            f"Answered  {asked['answered']:.1%} at --min-probability {asked['min_probability']:g}, "
            f"with accuracy {_percent(asked['answered_accuracy'])}"
        )
    few = len(result.classes) <= _WIDEST_MATRIX
    confusions = _confusion_matrix(result) if few else _commonest_confusions(result)
    tables = _coverage(result), _classes(result), confusions, _mistakes(result)
    return Report(record | errors | asked, [*lines, *(table for table in tables if table.rows)])


def _coverage(result: "Evaluation") -> Table:
    rows = [
        (f"{row.min_probability:.2f}", _percent(row.answered), _percent(row.answered_accuracy))
        for row in result.coverage
    ]
    title = "Answering only when sure (predict --min-probability)"
    return Table(["Least probability", "Rows answered", "Accuracy on those"], rows, title)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _classes(result: "Evaluation") -> Table:
    rows = [
        (
            f"{label} (never seen in training)" if label in result.unseen_labels else label,
            f"{scores.rows:,}",
            *(f"{share:.3f}" for share in (scores.precision, scores.recall, scores.f1)),
        )
        for label, scores in result.classes.items()
    ]
    return Table(["Label", "Rows", "Precision", "Recall", "F1"], rows)


def _confusion_matrix(result: "Evaluation") -> Table:
    """Long labels would not fit above the columns, so those are numbered instead."""
    labels = [label for label in result.classes if label not in result.unseen_labels]
    numbered = sum(len(label) + 2 for label in labels) > 60
    heads = {label: f"#{n}" if numbered else label for n, label in enumerate(result.classes, 1)}
    rows = [
        (
            f"{heads[label]} {label}" if numbered else label,
            *(f"{counts.get(prediction, 0):,}" for prediction in labels),
        )
        for label, counts in result.confusion.items()
    ]
    title = "Confusion matrix (a row for each label, a column for each prediction)"
    return Table(["", *(heads[label] for label in labels)], rows, title)


def _commonest_confusions(result: "Evaluation") -> Table:
    pairs = [
        (label, prediction, rows)
        for label, counts in result.confusion.items()
        for prediction, rows in counts.items()
        if prediction != label
    ]
    pairs.sort(key=lambda pair: -pair[2])
    title = "Commonest confusions (--json has the whole confusion matrix)"
    return Table(["Label", "Prediction", "Rows"], pairs[:_CONFUSIONS_SHOWN], title)


def _mistakes(result: "Evaluation") -> Table:
    rows = [
        (row.line or "", row.label, row.prediction, f"{row.probability:.3f}", shorten(row.text))
        for row in result.mistakes
    ]
    return Table(["Line", "Label", "Prediction", "Probability", "Text"], rows, "Worst mistakes")
