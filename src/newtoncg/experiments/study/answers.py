"""What each of the study's experiments showed, in a sentence or two."""

from collections.abc import Callable, Sequence

from newtoncg.experiments.report.entries import Entry, ranked
from newtoncg.experiments.study.outcome import loss_gap, outcome
from newtoncg.experiments.study.plan import PLAIN_SGD, REFERENCE, THESIS
from newtoncg.experiments.study.settings import ExperimentName


def answer(experiment: ExperimentName, entries: Sequence[Entry]) -> str:
    """Speak of the runs that went to their end, and name those that diverged."""
    stable = [entry for entry in entries if not entry.diverged]
    if not stable:
        return "Every run diverged."
    diverged = "; ".join(entry.name for entry in entries if entry.diverged)
    return _ANSWERS[experiment](stable) + (f" Diverged: {diverged}." if diverged else "")


def _comparison(entries: Sequence[Entry]) -> str:
    by_name = {entry.name: entry for entry in entries}
    sentences = [_winner(entries)]
    for name, test in (THESIS, "The thesis's descent test"), (REFERENCE, "The reference test"):
        if name in by_name and (share := outcome(by_name[name])["fallback_fraction"]) is not None:
            sentences.append(f"{test} fired in {share:.1%} of the solves.")
    if REFERENCE in by_name and PLAIN_SGD in by_name:
        gap = loss_gap(by_name[REFERENCE], by_name[PLAIN_SGD])
        relation = f"stays within {gap:.2g} of" if gap else "is always the same as"
        sentences.append(f"The reference run's validation loss {relation} plain SGD's.")
    return " ".join(sentences)


def _handover(entries: Sequence[Entry]) -> str:
    rows = [outcome(entry) for entry in entries]
    worst = min(rows, key=lambda row: row["lowest_accuracy"])
    best = max(rows, key=lambda row: row["last_accuracy"])
    return (
        f"Adam left an accuracy of {worst['start_accuracy']:.1%}. The lowest after that was "
        f"{worst['lowest_accuracy']:.1%} ({worst['optimizer']}), and the highest at the end "
        f"{best['last_accuracy']:.1%} ({best['optimizer']})."
    )


def _rates(entries: Sequence[Entry]) -> str:
    rates = (f"{entry.runs[0].run.lr:g} for {entry.name}" for entry in entries)
    return f"The best rates are {', '.join(rates)}."


def _lengths(entries: Sequence[Entry]) -> str:
    tokens = [entry.runs[0].run.problem["tokens"] for entry in entries]
    first, last = outcome(entries[0]), outcome(entries[-1])
    return (
        f"From {tokens[0]:,} to {tokens[-1]:,} tokens, the best accuracy goes from "
        f"{first['highest_accuracy']:.1%} to {last['highest_accuracy']:.1%}, and the time from "
        f"{first['seconds']:,.1f} to {last['seconds']:,.1f} s."
    )


def _winner(entries: Sequence[Entry]) -> str:
    best = ranked(entries)[0]
    return f"The lowest validation loss is {best.loss:.4f} ({best.name})."


_ANSWERS: dict[ExperimentName, Callable[[Sequence[Entry]], str]] = {
    "comparison": _comparison,
    "handover": _handover,
    "rates": _rates,
    "grid": _winner,
    "lengths": _lengths,
}
