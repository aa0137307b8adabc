"""The figures that sum up the runs of the study."""

from statistics import fmean
from typing import Any

from newtoncg.experiments.records import Result
from newtoncg.experiments.report.entries import Entry


def outcome(entry: Entry) -> dict[str, Any]:
    """Sum up the turn of a run's last optimizer, as JSON values. Accuracy is on validation rows."""
    (result,) = entry.runs
    taken_over = sum(stage.points for stage in result.run.before)
    before, own = result.curve[:taken_over], result.curve[taken_over:]
    accuracies = [point.validation["accuracy"] for point in own]
    return {
        "optimizer": entry.name,
        "lr": result.run.lr,
        "best_loss": min((point.validation["loss"] for point in own), default=None),
        "start_accuracy": before[-1].validation["accuracy"] if before else None,
        "lowest_accuracy": min(accuracies, default=None),
        "highest_accuracy": max(accuracies, default=None),
        "last_accuracy": accuracies[-1] if accuracies else None,
        "fallback_fraction": _fallback_fraction(result),
        "seconds": result.seconds - (before[-1].seconds if before else 0),
        "diverged": result.diverged,
    }


def loss_gap(first: Entry, second: Entry) -> float:
    """Return the furthest that two runs' validation losses were apart, to their five digits."""
    points = zip(first.runs[0].curve, second.runs[0].curve, strict=False)
    return max(abs(one.validation["loss"] - other.validation["loss"]) for one, other in points)


def _fallback_fraction(result: Result) -> float | None:
    """Return how often the descent test fired, over all of a run's solves."""
    starts = [0, *(point.step for point in result.curve)]
    spans = [
        (point.inner["fallback_fraction"], (point.step - start) * (1 - point.inner["skipped"]))
        for point, start in zip(result.curve, starts, strict=False)
        if point.inner
    ]
    return fmean(*zip(*spans, strict=True)) if spans and result.run.optimizer == "classic" else None
