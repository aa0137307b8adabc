"""The outcome of a comparison in one sentence and one table, for the terminal and the page."""

import math
from collections.abc import Sequence

from newtoncg.experiments.report.entries import Entry, Summary, ranked


def summarize(entries: Sequence[Entry]) -> Summary:
    """Give the answer, its caveats, and a row for each entry, the best first."""
    note = "Loss, accuracy, epoch and second are those of a run's lowest validation loss."
    if len(entries[0].runs) > 1:
        note += " They are means over the seeds, and the spread is the range of that loss."
    note += " Times count training steps, not validation."
    if any(entry.discarded for entry in entries):
        note += " The search is the extra time that finding the rate took."
    rows = [_row(entry) for entry in ranked(entries)]
    return Summary(answer=_answer(entries), remarks=_caveats(entries), rows=rows, note=note)


def _answer(entries: Sequence[Entry]) -> str:
    """Say who won, how soon, at what cost in search, and whether the seeds bear the lead out."""
    best, *others = ranked(entries)
    if all(entry.diverged == len(entry.runs) for entry in entries):
        return "Every run diverged, so there is no winner."
    if best.loss == math.inf:
        return "Every optimizer diverged with at least one seed, so there is no winner."
    mean = f" (mean of {len(best.runs)} seeds)" if len(best.runs) > 1 else ""
    claim = f"{best.name} reached the best validation loss, {_loss(best.loss)}{mean}, {_cost(best)}"
    if not others:
        return f"{claim}, but it had no rival."
    second = others[0]
    if second.loss == math.inf:
        return f"{claim}; every other optimizer diverged."
    rival = f"{second.name} came next with {_loss(second.loss)} {_cost(second)}"
    return f"{claim}; {rival}, {_verdict(best, second)}."


def _caveats(entries: Sequence[Entry]) -> list[str]:
    """Name the entries that the search may have short-changed, and runs that were far too long."""
    caveats = [
        f"{entry.name} did best at the edge of the rates tried, so another rate may do better."
        for entry in entries
        if entry.at_edge
    ]
    stable = [result for entry in entries for result in entry.runs if not result.diverged]
    if stable:
        latest = math.ceil(max(result.best.epoch for result in stable if result.best))
        if 4 * latest <= (epochs := stable[0].curve[-1].epoch):
            caveats.append(
                f"No optimizer improved after epoch {latest} of {epochs:.0f}. A run of --epochs "
                f"{2 * latest} is quicker, and may end better."
            )
    return caveats


def _row(entry: Entry) -> dict[str, str]:
    summary, best = entry.summary(), entry.best()
    return {
        "Optimizer": entry.name,
        "Best loss": _loss(entry.loss) if best else "",
        "Spread": "" if entry.spread is None else _loss(entry.spread),
        "Accuracy": f"{best['accuracy']:.1%}" if "accuracy" in best else "",
        "At epoch": f"{best['epoch']:.1f}" if best else "",
        "At second": _seconds(best["seconds"]) if best else "",
        "Search (s)": _seconds(summary["search_seconds"]) if entry.discarded else "",
        "Rate": ", ".join("default" if rate is None else f"{rate:g}" for rate in summary["rates"]),
        "Diverged": f"{entry.diverged} of {len(entry.runs)}" if entry.diverged else "",
    }


def _cost(entry: Entry) -> str:
    search = "with no rate search"
    if entry.discarded:
        search = f"plus {_seconds(entry.summary()['search_seconds'])} s of rate search"
    later = f" (and then diverged in {entry.diverged} of {len(entry.runs)} runs)"
    return f"in {_seconds(entry.best()['seconds'])} s {search}{later if entry.diverged else ''}"


def _verdict(best: Entry, second: Entry) -> str:
    lead = second.loss - best.loss
    if not lead:
        return "which is a tie"
    if best.spread is None or second.spread is None:
        doubt = f"whether the lead of {_loss(lead)} is more than chance"
        return f"and one seed cannot tell {doubt} (see --seeds)"
    spread = max(best.spread, second.spread)
    relation = "exceeds" if lead > spread else "is within"
    return f"and the lead of {_loss(lead)} {relation} the spread between seeds, {_loss(spread)}"


def _loss(value: float) -> str:
    return f"{value:.2g}" if 0 < value < 0.001 else f"{value:.4f}"


def _seconds(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"
