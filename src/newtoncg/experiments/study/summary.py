"""What the study's runs showed, beside what the study itself found."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

from newtoncg.experiments.records import Result, Run
from newtoncg.experiments.report.entries import Entry, Section
from newtoncg.experiments.search import best_of
from newtoncg.experiments.study.plan import Part

FOUND = "The study found"

_MODELS = {"rnn": "RNN", "attention": "Attention"}
_TITLES = {
    "comparison": "the optimizers compared",
    "handover": "Adam, then another",
    "rates": "the peers' best of six rates",
    "grid": "the grid of rate and τ",
    "lengths": "the maximum length",
}
_BEST_RATES = "Adam and RMSprop are best at 0.0001, AdaGrad at 0.01 and SGD at 0.001."
_LENGTHS = "From 256 to 2,048 tokens, accuracy hardly moves while time grows."
_PUBLISHED = {
    ("comparison", "rnn"): "RMSprop 74%, Adam 73%, AdaGrad 73%, Newton-CG 68% (unstable), SGD 64%.",
    ("comparison", "attention"): "Adam 80%, RMSprop 80%, Newton-CG 74%, AdaGrad 68%, SGD 62%.",
    ("handover", "rnn"): "Under Newton-CG, accuracy falls from 75% to 54%.",
    ("handover", "attention"): "Under Newton-CG, accuracy reaches 80%.",
    ("rates", "rnn"): _BEST_RATES,
    ("rates", "attention"): _BEST_RATES,
    ("grid", "rnn"): "Rate 0.01 with τ 1000 is best.",
    ("grid", "attention"): "Rate 0.1 with τ 10 is best.",
    ("lengths", "rnn"): _LENGTHS,
    ("lengths", "attention"): _LENGTHS,
}


def section(part: Part, result: Callable[[Run], Result], facts: dict[str, str]) -> Section:
    """Return a finished part as a section of the report."""
    entries = []
    for name, runs in part.rows.items():
        results = [result(run) for run in runs]
        entries.append(Entry(name, [best_of(results)], results if len(results) > 1 else ()))
    own = {
        FOUND: _PUBLISHED[part.experiment, part.model],
        "Last accuracy": _shares(entries, "last_accuracy"),
        "The descent test fired": _shares(entries, "fallback_fraction"),
        "Size": _size(part),
    }
    return Section(title(part), entries, {name: own[name] for name in own if own[name]} | facts)


def title(part: Part) -> str:
    return f"{_MODELS[part.model]}: {_TITLES[part.experiment]}"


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
        "fallback_fraction": fallback_fraction(result),
        "seconds": result.seconds - (before[-1].seconds if before else 0),
        "diverged": result.diverged,
    }


def fallback_fraction(result: Result) -> float | None:
    """Return how often the descent test fired, over all of a run's solves."""
    starts = [0, *(point.step for point in result.curve)]
    spans = [
        (point.inner["fallback_fraction"], (point.step - start) * (1 - point.inner["skipped"]))
        for point, start in zip(result.curve, starts, strict=False)
        if point.inner
    ]
    return fmean(*zip(*spans, strict=True)) if spans and result.run.optimizer == "classic" else None


def _shares(entries: list[Entry], name: str) -> str:
    shares = {entry.name: outcome(entry)[name] for entry in entries}
    return "; ".join(f"{row}: {share:.1%}" for row, share in shares.items() if share is not None)


def _size(part: Part) -> str:
    run = part.runs[0]
    tokens = ", ".join(dict.fromkeys(f"{run.problem['tokens']:,}" for run in part.runs))
    epochs = " + ".join(f"{stage.epochs:g}" for stage in (*run.before, run))
    return f"Training reviews: {run.problem['reviews']:,}. Tokens: {tokens}. Epochs: {epochs}."
