"""What the study's runs showed, beside what the study itself found."""

from collections.abc import Callable
from typing import Any

from newtoncg.experiments.records import Result, Run, best_of
from newtoncg.experiments.report.entries import Entry, Section, Summary
from newtoncg.experiments.study.outcome import answer, outcome
from newtoncg.experiments.study.plan import Part

INTRODUCTION = (
    "Tao Xiang's study (TU Munich, 2021) trained two models on IMDB reviews, and its Newton-CG "
    "lost to Adam. That optimizer, here called Classic, replaces a solve by the plain gradient "
    "when its descent test fires. “Thesis” is the test as the text states it, and “reference” as "
    "the published code has it. NewtonCG is this project's optimizer."
)

MODELS = {"rnn": "RNN", "attention": "Attention"}
_TITLES = {
    "comparison": "the optimizers compared",
    "handover": "Adam, then another",
    "rates": "the peers' best of six rates",
    "grid": "the grid of rate and τ",
    "lengths": "the maximum length",
}
_BEST_RATES = "Adam and RMSprop are best at 0.0001, AdaGrad at 0.01 and SGD at 0.001."
_LENGTHS = "From 256 to 2,048 tokens, accuracy hardly moves while time grows."
PUBLISHED = {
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
# The heading of each figure, and its format.
_COLUMNS = {
    "optimizer": ("Optimizer", ""),
    "lr": ("Rate", "g"),
    "best_loss": ("Best loss", ".4f"),
    "highest_accuracy": ("Best accuracy", ".1%"),
    "lowest_accuracy": ("Lowest", ".1%"),
    "last_accuracy": ("Last", ".1%"),
    "fallback_fraction": ("Test fired", ".1%"),
    "seconds": ("Seconds", ",.1f"),
}
_NOTE = "Loss and accuracy are on the validation reviews. Seconds count training steps alone."
_NOTES = {
    "comparison": "The tuned Adam has warm-up, decay, clipping and the best of five rates. ",
    "handover": "The table covers the steps after Adam's, and the plots the whole run. ",
    "rates": "Each row is the rate with the lowest loss. ",
}


def section(part: Part, result: Callable[[Run], Result], facts: dict[str, str]) -> Section:
    """Return a finished part as a section of the report."""
    entries = []
    for name, runs in part.rows.items():
        results = [result(run) for run in runs]
        entries.append(Entry(name, [best_of(results)], results if len(results) > 1 else ()))
    summary = Summary(
        answer=answer(part.experiment, entries),
        remarks=[f"The study found: {PUBLISHED[part.experiment, part.model]}"],
        rows=[_row(outcome(entry)) for entry in entries],
        note=_NOTES.get(part.experiment, "") + _NOTE,
    )
    return Section(title(part), entries, summary, {"Size": _size(part)} | facts)


def title(part: Part) -> str:
    return f"{MODELS[part.model]}: {_TITLES[part.experiment]}"


def _row(figures: dict[str, Any]) -> dict[str, str]:
    if figures["start_accuracy"] is None:  # Only after a handover is there anything to lose.
        figures = figures | {"lowest_accuracy": None}
    if ", rate " in figures["optimizer"]:
        figures = figures | {"lr": None}
    cells = {
        heading: "" if figures[name] is None else format(figures[name], layout)
        for name, (heading, layout) in _COLUMNS.items()
    }
    return cells | {"Diverged": "yes" if figures["diverged"] else ""}


def _size(part: Part) -> str:
    run = part.runs[0]
    tokens = ", ".join(dict.fromkeys(f"{run.problem['tokens']:,}" for run in part.runs))
    epochs = " + ".join(f"{stage.epochs:g}" for stage in (*run.before, run))
    return f"Training reviews: {run.problem['reviews']:,}. Tokens: {tokens}. Epochs: {epochs}."
