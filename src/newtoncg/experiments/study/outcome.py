"""The figures and the sentences that sum up the runs of the study."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from newtoncg.experiments.records import Result
from newtoncg.experiments.report.entries import Entry, ranked
from newtoncg.experiments.study.plan import PLAIN_SGD, REFERENCE, THESIS
from newtoncg.experiments.study.settings import ExperimentName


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


def answer(experiment: ExperimentName, entries: Sequence[Entry]) -> str:
    """Speak of the runs that went to their end, and name those that diverged."""
    stable = [entry for entry in entries if not entry.diverged]
    if not stable:
        return "Every run diverged."
    diverged = "; ".join(entry.name for entry in entries if entry.diverged)
    return _finding(experiment, stable) + (f" Diverged: {diverged}." if diverged else "")


def _finding(experiment: ExperimentName, entries: Sequence[Entry]) -> str:
    rows = {entry.name: outcome(entry) for entry in entries}
    if experiment == "handover":
        worst = min(rows.values(), key=lambda row: row["lowest_accuracy"])
        best = max(rows.values(), key=lambda row: row["last_accuracy"])
        return (
            f"Adam left an accuracy of {worst['start_accuracy']:.1%}. The lowest after that was "
            f"{worst['lowest_accuracy']:.1%} ({worst['optimizer']}), and the highest at the end "
            f"{best['last_accuracy']:.1%} ({best['optimizer']})."
        )
    if experiment == "rates":
        rates = (f"{row['lr']:g} for {name}" for name, row in rows.items())
        return f"The best rates are {', '.join(rates)}."
    if experiment == "lengths":
        tokens = [entry.runs[0].run.problem["tokens"] for entry in entries]
        first, last = rows[entries[0].name], rows[entries[-1].name]
        return (
            f"From {tokens[0]:,} to {tokens[-1]:,} tokens, the best accuracy goes from "
            f"{first['highest_accuracy']:.1%} to {last['highest_accuracy']:.1%}, and the time from "
            f"{first['seconds']:,.1f} to {last['seconds']:,.1f} s."
        )
    winner = ranked(entries)[0]
    sentences = [f"The lowest validation loss is {winner.loss:.4f} ({winner.name})."]
    # Of the two experiments left, only the comparison has rows of these names.
    for name, test in (THESIS, "The thesis's descent test"), (REFERENCE, "The reference test"):
        if name in rows and (share := rows[name]["fallback_fraction"]) is not None:
            sentences.append(f"{test} fired in {share:.1%} of the solves.")
    if REFERENCE in rows and PLAIN_SGD in rows:
        gap = loss_gap(*(entry for entry in entries if entry.name in (REFERENCE, PLAIN_SGD)))
        relation = f"stays within {gap:.2g} of" if gap else "is always the same as"
        sentences.append(f"The reference run's validation loss {relation} plain SGD's.")
    return " ".join(sentences)
