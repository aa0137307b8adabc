"""How well a classifier does on labelled examples, and where it goes wrong."""

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.limits import MAX_MAGNITUDE
from newtoncg.data.schema.numbers import readings
from newtoncg.data.text.pairing import shown
from newtoncg.errors import InputError
from newtoncg.tasks.classify.classifier import Classifier
from newtoncg.tasks.classify.decision import Decisions, decide
from newtoncg.tasks.families.scoring import CHUNK
from newtoncg.tasks.families.threshold import Threshold, parse_threshold
from newtoncg.tasks.report import some_of

log = logging.getLogger(__name__)

_MIN_PROBABILITIES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class ClassScores:
    rows: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Mistake:
    line: int | None
    text: str
    label: str
    prediction: str
    probability: float


@dataclass(frozen=True)
class Coverage:
    """The share of the rows that `--min-probability` lets through, and the accuracy on those."""

    min_probability: float
    answered: float
    answered_accuracy: float | None


@dataclass(frozen=True)
class Evaluation:
    """The fields are the keys of `evaluate --json`. `ordered` and `asked` are spread among them."""

    rows: int
    skipped: int
    loss: float
    """Mean cross-entropy over the rows whose label the model knows; on others it is infinite."""
    accuracy: float
    macro_f1: float
    """Over the labels that occur in the examples or the predictions."""
    majority_label: str
    majority_accuracy: float
    unseen_labels: dict[str, int]
    classes: dict[str, ClassScores]
    confusion: dict[str, dict[str, int]]
    """Rows by label and then by prediction, without the zeros."""
    mistakes: list[Mistake]
    """The most confident wrong answers to labels that the model knows."""
    ordered: dict[str, float]
    """`mae` and `baseline_mae`, if the classes are numbers such as stars."""
    coverage: list[Coverage]
    asked: Coverage | None
    """At the `--min-probability` that was given."""


def evaluate(
    classifier: Classifier,
    examples: Examples,
    mistakes: int,
    min_probability: float | None = None,
    threshold: str | None = None,
) -> Evaluation:
    """Score the classifier. A row with a label that training never saw counts as wrong."""
    counts, own = Counter(examples.labels), parse_threshold(threshold, classifier.labels)
    unseen = _unseen_labels(counts, classifier.labels, examples.source)
    labels = [*classifier.labels, *unseen]
    index = {label: position for position, label in enumerate(labels)}
    targets = np.array([index[label] for label in examples.labels])
    known = targets < len(classifier.labels)

    decisions, losses = _score(classifier, examples.texts, np.where(known, targets, 0), own)
    answers, confidence, _ = decisions
    wrong = np.flatnonzero(known & (answers != targets))
    worst = wrong[np.argsort(-confidence[wrong], kind="stable")[:mistakes]]
    classes = _class_scores(targets, answers, labels)
    majority_label, majority_rows = counts.most_common(1)[0]
    return Evaluation(
        rows=len(targets),
        skipped=len(examples.skipped),
        loss=float(losses[known].mean()),
        accuracy=float((answers == targets).mean()),
        macro_f1=float(np.mean([scores.f1 for scores in classes.values()])),
        majority_label=majority_label,
        majority_accuracy=majority_rows / len(targets),
        unseen_labels=unseen,
        classes=classes,
        confusion=_confusion(targets, answers, labels),
        mistakes=[
            Mistake(
                examples.lines[row] if examples.lines else None,
                shown(examples.texts[row]),
                examples.labels[row],
                labels[answers[row]],
                float(confidence[row]),
            )
            for row in worst
        ],
        ordered=_absolute_errors(targets, answers, labels),
        coverage=[_coverage(decisions, targets, least) for least in _MIN_PROBABILITIES],
        asked=None if min_probability is None else _coverage(decisions, targets, min_probability),
    )


def _coverage(decisions: Decisions, targets: np.ndarray, min_probability: float) -> Coverage:
    right = (decisions.answers == targets)[decisions.sure(min_probability)]
    accuracy = float(right.mean()) if len(right) else None
    return Coverage(min_probability, len(right) / len(targets), accuracy)


def _absolute_errors(
    targets: np.ndarray, answers: np.ndarray, labels: list[str]
) -> dict[str, float]:
    """Classes are ordered if there are three or more, each a number like `4` or `4 stars`."""
    parts = [label.partition(" ") for label in labels]
    numbers = [readings(number) for number, _, _ in parts]
    units = {unit.casefold().removesuffix("s") for _, _, unit in parts}
    if len(labels) < 3 or len(units) > 1 or not all(numbers):
        return {}
    values = np.array([min(each.values()) for each in numbers])
    if abs(values).max() > MAX_MAGNITUDE:
        return {}
    truth = values[targets]
    errors = {"mae": values[answers] - truth, "baseline_mae": np.median(truth) - truth}
    return {name: float(abs(error).mean()) for name, error in errors.items()}


def _unseen_labels(counts: Counter[str], labels: list[str], source: str) -> dict[str, int]:
    known = set(labels)
    unseen = {label: rows for label, rows in counts.most_common() if label not in known}
    if len(unseen) == len(counts):
        raise InputError(
            f"{source}: training never saw any of its labels ({some_of(list(unseen))}). The model "
            f"knows {some_of(labels)}. If another column holds those, name it with --label-column."
        )
    if unseen:
        log.warning(
            "Training never saw the labels %s. Their %d rows count as wrong, and not in the loss.",
            some_of(list(unseen)),
            sum(unseen.values()),
        )
    return unseen


def _score(
    classifier: Classifier, texts: list[str], targets: np.ndarray, threshold: Threshold | None
) -> tuple[Decisions, np.ndarray]:
    """Return each row's decision and loss, never holding rows x classes."""
    chunks = []
    for start in range(0, len(texts), CHUNK):
        scores = classifier.log_probabilities(texts[start : start + CHUNK])
        losses = -scores[np.arange(len(scores)), targets[start : start + CHUNK]]
        chunks.append((*decide(np.exp(scores), threshold), losses))
    *decisions, losses = map(np.concatenate, zip(*chunks, strict=True))
    return Decisions(*decisions), losses


def _class_scores(
    targets: np.ndarray, answers: np.ndarray, labels: list[str]
) -> dict[str, ClassScores]:
    present = np.union1d(targets, answers)
    scores = precision_recall_fscore_support(targets, answers, labels=present, zero_division=0)
    return {
        labels[index]: ClassScores(int(rows), float(precision), float(recall), float(f1))
        for index, precision, recall, f1, rows in zip(present, *scores, strict=True)
    }


def _confusion(
    targets: np.ndarray, answers: np.ndarray, labels: list[str]
) -> dict[str, dict[str, int]]:
    confusion: dict[str, dict[str, int]] = {}
    for (target, answer), rows in sorted(Counter(zip(targets, answers, strict=True)).items()):
        confusion.setdefault(labels[target], {})[labels[answer]] = rows
    return confusion
