"""The tables of `make bench`, in Markdown."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from benchmarks.pages import markdown
from benchmarks.race.page.leads import against, lead, outline, text
from benchmarks.race.peers import OURS, TITLES
from benchmarks.race.scores import Board, Score
from newtoncg.experiments.records import Target

_NONE = ""
_RIVALS = ("adamw", "soap", "muon")


def tables(boards: list[Board]) -> dict[str, str]:
    """Return each generated block by its marker."""
    return {
        "headline": _headline(boards),
        "summary": _summary(boards),
        "untuned": _untuned(boards),
        "forms": _forms(boards),
        "standings": _standings(boards),
        "workloads": _workloads(boards),
    }


def _headline(boards: list[Board]) -> str:
    """A workload whose peers are known to be weak claims no win. A loss there still counts."""

    def counted(group: list[Board], rival: str) -> list[float | None]:
        leads = ((board, against(board, rival)) for board in group)
        return [x for board, x in leads if not board.workload.weak_peers or (x or 0) <= 1]

    rows = []
    for kind in dict.fromkeys(board.workload.kind for board in boards):
        group = [board for board in boards if board.workload.kind == kind]
        leads = (outline(counted(group, rival)) or "no claim" for rival in ("adamw", "muon"))
        saved = [_steps_saved(board) for board in group if not board.workload.weak_peers]
        columns = saved, [board.step_cost for board in group]
        medians = (statistics.median(own) if own and None not in own else None for own in columns)
        rows.append([kind, *leads, *map(text, medians)])
    header = ["Work", "Sooner than AdamW", "Sooner than Muon", "Fewer steps", "Step cost"]
    return markdown(header, rows)


def _summary(boards: list[Board]) -> str:
    rows = []
    for board in boards:
        ours, leads = board.scores.get("newton-cg"), (against(board, rival) for rival in _RIVALS)
        seeds = f"{len(ours.steps) - len(ours.failures)} of {len(ours.steps)}" if ours else _NONE
        ratios = *leads, _steps_saved(board), board.step_cost, board.memory
        rows.append([_name(board), seeds, *map(text, ratios)])
    rivals = [f"Against {TITLES[name]}" for name in _RIVALS]
    header = ["Workload", "Seeds at the target", *rivals, "Fewer steps", "Step cost", "Memory"]
    return markdown(header, rows)


def _steps_saved(board: Board) -> float | None:
    """Counted in examples, since AdamW may have chosen another batch size."""
    scores = board.scores.get("newton-cg"), board.scores["adamw"]
    if not all(scores):
        return None
    return lead(*([steps * s.middle.run.batch_size for steps in s.steps] for s in scores))


def _untuned(boards: list[Board]) -> str:
    rows = [[_name(b), _target(b.target), _best(b.untuned)] for b in boards if b.untuned]
    return markdown(["Workload", "AdamW, searched", "NewtonCG"], rows)


def _forms(boards: list[Board]) -> str:
    rows = [
        [_name(board), *(_seconds(board.scores.get(n)) for n in ("newton-cg", "no-solve", "adamw"))]
        for board in boards
        if board.workload.kind == "Plain RNNs"
    ]
    return markdown(["Workload", "With a closure", "Without", "AdamW"], rows)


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
    timed = {b.name: b.timing.machine for b in boards if b.timing.optimizers}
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
    return board.name + (" †" if board.workload.weak_peers else "")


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


def _spread(values: Sequence[float], style: str) -> str:
    low, middle, high = (
        format(value, style) if math.isfinite(value) else "never"
        for value in (min(values), statistics.median(values), max(values))
    )
    return middle if low == high else f"{middle} ({low} to {high})"
