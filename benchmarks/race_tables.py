"""The tables of `make bench`, in Markdown."""

import math
import statistics
from collections.abc import Sequence

from pages import markdown
from peers import TITLES
from race_scores import Board, Score

from newtoncg.experiments.records import Result

_NONE = ""
_RIVALS = ("adamw", "soap", "no-solve")


def tables(boards: list[Board]) -> dict[str, str]:
    """Return each block of the docs page by the name of its marker."""
    return {
        "summary": _summary(boards),
        "standings": "\n\n".join(_standings(board) for board in boards),
        "unscheduled": _unscheduled(boards),
        "workloads": _workloads(boards),
    }


def _summary(boards: list[Board]) -> str:
    header = ["Workload", "Seeds at the target", "Against AdamW", "Against SOAP"]
    header += ["Against no solve", "Against AdamW, searches counted", "Step cost", "Memory"]
    rows, leads = [], []
    for board in boards:
        if ours := board.scores.get("newton-cg"):
            adamw = board.scores["adamw"]
            own = [_lead(ours, board.scores.get(name)) for name in _RIVALS]
            searches = adamw.standing.search_seconds / ours.standing.search_seconds
            own.append((searches, not adamw.reached) if ours.reached else None)
            leads.append(own)
            seeds = f"{sum(map(math.isfinite, ours.seconds))} of {len(ours.seconds)}"
            seeds += ", diverged" if ours.standing.diverged else ""
            costs = [_relative(ours, adamw, figure) for figure in ("step", "megabytes")]
            rows.append([board.name, seeds, *map(_times, own), *costs])
    if rows:
        means = [f"**{geometric_mean(column)}**" for column in zip(*leads, strict=True)]
        rows.append(["**Geometric mean**", _NONE, *means, _NONE, _NONE])
    return markdown(header, rows)


def _lead(ours: Score, rival: Score | None) -> tuple[float, bool] | None:
    """How many times faster we are, and whether that is only a lower bound."""
    return (rival.at_least / ours.at_least, not rival.reached) if rival and ours.reached else None


def _times(lead: tuple[float, bool] | None) -> str:
    return f"{'over ' if lead[1] else ''}{lead[0]:.2f}×" if lead else "none"


def geometric_mean(leads: Sequence[tuple[float, bool] | None]) -> str:
    if not (known := [lead for lead in leads if lead]):
        return _times(None)
    ratios, bounds = zip(*known, strict=True)
    text = _times((statistics.geometric_mean(ratios), any(bounds)))
    return text if len(known) == len(leads) else f"{text} on {len(known)} of {len(leads)}"


def _relative(ours: Score, adamw: Score, figure: str) -> str:
    known = figure in ours.timing and figure in adamw.timing
    return f"{ours.timing[figure] / adamw.timing[figure]:.2f}×" if known else _NONE


def _standings(board: Board) -> str:
    target = board.scores["adamw"].standing.target
    goal = f"{target.value:.4f}" if target.figure == "loss" else f"{target.value:.0%}"
    header = ["Optimizer", "Rate", "Batch", "Seconds", "Steps", "Search, s", "Step cost", "Peak MB"]
    rows = [[TITLES[name], *_standing(score)] for name, score in board.scores.items()]
    return f"### {board.name}: validation {target.figure} {goal}\n\n{markdown(header, rows)}"


def _standing(score: Score) -> list[str]:
    run, timing = score.middle.run, score.timing
    rate = _NONE if run.lr is None else f"{run.lr:g}"
    rate += f", τ {run.options['tau']:g}" if "tau" in run.options else ""
    if score.reached:
        outcome = [_spread(score.seconds, ".1f"), _spread(score.steps, ".0f")]
    else:
        outcome = [f"not reached in {score.at_least:.1f}", _best(score)]
    costs = [f"{timing['step']:.2f}×", f"{timing['megabytes']:.1f}"] if timing else [_NONE] * 2
    return [rate, str(run.batch_size), *outcome, f"{score.standing.search_seconds:.0f}", *costs]


def _best(score: Score) -> str:
    if not (curve := score.middle.curve):
        return "diverged"
    if score.standing.target.figure == "loss":
        return f"best loss {score.middle.best_loss:.3f}"
    return f"best accuracy {max(point.validation['accuracy'] for point in curve):.0%}"


def _spread(values: Sequence[float], style: str) -> str:
    low, middle, high = (
        format(value, style) if math.isfinite(value) else "never"
        for value in (min(values), statistics.median(values), max(values))
    )
    return middle if len(values) == 1 else f"{middle} ({low} to {high})"


def _unscheduled(boards: list[Board]) -> str:
    header = ["Workload", "AdamW's rate", "AdamW", "NewtonCG"]
    header += ["NewtonCG, 10 budgets", "The same, labels smoothed"]
    rows = []
    for board in boards:
        runs = board.unscheduled
        if adamw := runs.get("adamw:constant"):
            losses = map(_best_losses, (adamw, runs.get("newton-cg:constant")))
            ends = (_end(runs.get(name)) for name in ("newton-cg:long", "newton-cg:smoothed"))
            rows.append([board.name, f"{adamw[0].run.lr:g}", *losses, *ends])
    return markdown(header, rows)


def _best_losses(results: list[Result] | None) -> str:
    if not results:
        return _NONE
    note = ", diverged" if any(result.diverged for result in results) else ""
    return _spread([result.best_loss for result in results], ".3f") + note


def _end(results: list[Result] | None) -> str:
    if not results:
        return _NONE
    (result,) = results
    if result.diverged:
        return f"diverged at step {result.steps}"
    last = result.curve[-1]
    best = max(point.validation["accuracy"] for point in result.curve)
    return (
        f"training loss {last.train_loss:.3f}; loss {last.validation['loss']:.3f} "
        f"({result.best_loss:.3f}); accuracy {last.validation['accuracy']:.1%} ({best:.1%})"
    )


def _workloads(boards: list[Board]) -> str:
    header = ["Workload", "Data and model", "Training rows", "Budget, examples", "Batch sizes"]
    rows = [
        [
            board.name,
            board.about["description"],
            f"{board.about['rows']:,}",
            f"{board.about['examples']:,}",
            ", ".join(map(str, board.about["batch_sizes"])),
        ]
        for board in boards
    ]
    machines = " and ".join(sorted({board.about["machine"] for board in boards}))
    return f"{markdown(header, rows)}\n\nMeasured on: {machines}."
