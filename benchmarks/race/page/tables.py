"""The tables of `make bench`, in Markdown."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from benchmarks.pages import markdown
from benchmarks.race.page.goals import goals
from benchmarks.race.page.leads import (
    GROUPS,
    Lead,
    against,
    group_size,
    mean_of,
    members,
    untuned_lead,
)
from benchmarks.race.peers import OURS, TITLES
from benchmarks.race.scores import Board, Score
from newtoncg.experiments.records import Result, Target

_NONE = ""
_RIVALS = ("adamw", "soap", "muon")
_LEADS = [*(f"Against {TITLES[name]}" for name in _RIVALS), "Untuned length, against AdamW"]


def tables(boards: list[Board], first: Sequence[Board] = ()) -> dict[str, str]:
    """Return each generated block by its marker. `first` holds the held-out first runs."""
    return {
        "headline": _headline(boards),
        "summary": _summary(boards),
        "goals": goals(boards),
        "untuned": _untuned(boards),
        "first": _first(boards, first),
        "forms": _forms(boards),
        "standings": _standings(boards),
        "unscheduled": _unscheduled(boards),
        "workloads": _workloads(boards),
    }


def _headline(boards: list[Board]) -> str:
    groups = _groups(boards)
    if rnn := [board for board in boards if board.name == "imdb-rnn"]:
        groups["A plain RNN on IMDB"] = rnn
    rows = [
        [title, _seeds(board.scores.get("newton-cg") for board in group), *_means(group)]
        for title, group in groups.items()
    ]
    return markdown(["Workloads", "Seeds at the target", *_LEADS], rows)


def _summary(boards: list[Board]) -> str:
    def figures(group: list[Board]) -> list[str]:
        seeds = (_seeds(b.scores.get(name) for b in group) for name in ("newton-cg", "adamw"))
        return [*seeds, *_means(group)]

    rows = [[_name(b), *figures([b]), _times(b.step_cost), _times(b.memory)] for b in boards]
    for title, group in _groups(boards).items():
        cells = [title, *figures(group), _NONE, _NONE]
        rows.append([cell and f"**{cell}**" for cell in cells])
    header = ["Workload", "Seeds at the target", "AdamW's", *_LEADS, "Step cost", "Memory"]
    return markdown(header, rows)


def _groups(boards: list[Board]) -> dict[str, list[Board]]:
    """The groups by their titles, which say so if a workload is absent."""
    groups = {}
    for name in GROUPS:
        if group := members(boards, name):
            part = "" if len(group) == group_size(name) else f"only {len(group)} of "
            groups[f"{name} ({part}{group_size(name)})"] = group
    return groups


def _means(group: list[Board]) -> list[str]:
    columns = [[against(board, rival) for board in group] for rival in _RIVALS]
    return [_text(mean_of(leads)) for leads in (*columns, list(map(untuned_lead, group)))]


def _seeds(scores: Iterable[Score | None]) -> str:
    if not all(scores := list(scores)):
        return _NONE
    steps = [steps for score in scores for steps in score.steps]
    note = ", diverged" if any(score.standing.diverged for score in scores) else ""
    return f"{sum(map(math.isfinite, steps))} of {len(steps)}{note}"


def _untuned(boards: list[Board]) -> str:
    header = ["Workload", "Target", "Best of the run", "Seeds at the target", "Seconds"]
    header += ["Seconds, length searched", "AdamW's, tuned", "AdamW's search, s", "Our search, s"]
    rows = []
    for board in boards:
        if untuned := board.untuned:
            ours, adamw = board.scores["newton-cg"], board.scores["adamw"]
            outcome = [_target(board.target), _best(untuned), _seeds([untuned])]
            searches = [f"{score.search_seconds:.0f}" for score in (adamw, ours)]
            seconds = [*map(_seconds, (untuned, ours, adamw)), *searches]
            rows.append(
                [_name(board), *outcome, *(cell if ours.pace else _NONE for cell in seconds)]
            )
    return markdown(header, rows)


def _first(boards: list[Board], first: Sequence[Board]) -> str:
    """The first run of every race is the first seed's, for half of the budget."""
    earlier = {board.name: board for board in first}
    rows = []
    for board in boards:
        if before := earlier.get(board.name):
            runs = before.first_run, board.first_run
            losses = [f"{run.best_loss:.3f} in {run.steps} steps" if run else "" for run in runs]
            rows.append([_name(board), _target(board.target), *losses])
    header = ["Workload", "Target", "First run", "The same run today"]
    return markdown(header, rows) if rows else "No first runs are stored."


def _forms(boards: list[Board]) -> str:
    header = ["Workload", "One line, s", "Closure, s", "No solve, s"]
    header += ["Against the closure form", "Against no solve"]
    rows = [
        [
            _name(board),
            *(_seconds(board.scores.get(name)) for name in ("newton-cg", "closure", "no-solve")),
            *(_text(against(board, name)) for name in ("closure", "no-solve")),
        ]
        for board in boards
        if board.workload.kind == "plain RNN"
    ]
    return markdown(header, rows)


def _standings(boards: list[Board]) -> str:
    header = ["Workload and target", "Optimizer", "Rate", "Batch", "Seconds", "Steps", "Search, s"]
    rows = []
    for board in boards:
        title = f"**{_name(board)}**, {_target(board.target)}"
        for name, score in board.scores.items():
            note = ", not timed" if name in OURS and not score.pace else ""
            rows.append([title, TITLES[name] + note, *_standing(score)])
            title = _NONE
    return markdown(header, rows)


def _standing(score: Score) -> list[str]:
    run = score.middle.run
    rate = _NONE if run.lr is None else f"{run.lr:g}"
    rate += f", τ {run.options['tau']:g}" if "tau" in run.options else ""
    steps = _steps(score) if any(score.standing.finishes) else f"best {_best(score)}"
    return [rate, str(run.batch_size), _seconds(score), steps, f"{score.search_seconds:.0f}"]


def _unscheduled(boards: list[Board]) -> str:
    rows = []
    for board in boards:
        adamw, ours = map(board.unscheduled.get, ("adamw:constant", "newton-cg:constant"))
        if adamw or ours:
            rate = f"{adamw[0].run.lr:g}" if adamw else _NONE
            rows.append([_name(board), rate, _best_losses(adamw), _best_losses(ours)])
    return markdown(["Workload", "AdamW's rate", "AdamW", "NewtonCG"], rows)


def _workloads(boards: list[Board]) -> str:
    header = ["Workload", "Data and model", "Training rows", "Budget, examples", "Batch sizes"]
    rows = [
        [
            _name(board) + (" (costly)" if board.workload.costly else ""),
            board.about["description"],
            f"{board.about['rows']:,}",
            f"{board.about['examples']:,}",
            ", ".join(map(str, board.about["batch_sizes"])),
        ]
        for board in boards
    ]
    peers = {board.name: board.about["machine"] for board in boards}
    timed = {b.name: b.timing.machine or peers[b.name] for b in boards if b.timing.optimizers}
    machines = f"- Timed on: {_machines(timed)}.\n- The peers' runs: {_machines(peers)}."
    return f"{markdown(header, rows)}\n\n{machines}"


def _machines(by_workload: dict[str, str]) -> str:
    groups = defaultdict(list)
    for name, machine in by_workload.items():
        groups[machine].append(name)
    if len(groups) < 2:
        return next(iter(groups), "none")
    return ". ".join(f"{machine} for {', '.join(names)}" for machine, names in groups.items())


def _name(board: Board) -> str:
    return board.name + (" †" if board.workload.held_out else "")


def _text(lead: Lead | None) -> str:
    return str(lead) if lead else _NONE


def _times(ratio: float | None) -> str:
    return f"{ratio:.2f}×" if ratio else _NONE


def _target(target: Target) -> str:
    return f"{target.value:#.4g}" if target.figure == "loss" else f"{target.value:.0%}"


def _seconds(score: Score | None) -> str:
    if score and not any(score.standing.finishes):
        return f"missed in {max(score.failures):.1f}"
    return _spread(score.seconds, ".1f") if score else _NONE


def _steps(score: Score | None) -> str:
    return _spread(score.steps, ".0f") if score else _NONE


def _best(score: Score | None) -> str:
    """The median over the seeds of a run's best loss, or accuracy where that is the target."""
    if not score:
        return _NONE
    finals = score.standing.finals
    if score.standing.target.figure == "loss":
        loss = statistics.median(result.best_loss for result in finals)
        return f"{loss:#.4g}" if math.isfinite(loss) else "diverged"
    bests = (max((p.validation["accuracy"] for p in r.curve), default=0) for r in finals)
    return f"{statistics.median(bests):.0%}"


def _best_losses(results: list[Result] | None) -> str:
    if not results:
        return _NONE
    note = ", diverged" if any(result.diverged for result in results) else ""
    return _spread([result.best_loss for result in results], ".4f") + note


def _spread(values: Sequence[float], style: str) -> str:
    low, middle, high = (
        format(value, style) if math.isfinite(value) else "never"
        for value in (min(values), statistics.median(values), max(values))
    )
    return middle if low == high else f"{middle} ({low} to {high})"
