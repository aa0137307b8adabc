"""Write the race's tables into the README, docs/speed.md and the race's own page.

python -m benchmarks.race.page
"""

import math
import statistics
from collections.abc import Sequence

from benchmarks.pages import DOCS, RESULTS, markdown, write_page
from benchmarks.race.optimizers import FIRST, OURS, TUNED, UNTUNED
from benchmarks.race.runs import Result
from benchmarks.race.standings import Board, read_boards
from benchmarks.race.workloads.catalogue import WORKLOADS

PAGES = DOCS / "speed.md", DOCS.parent / "README.md", RESULTS.parent / "race" / "README.md"
_PEERS = TUNED | UNTUNED
_NOT_RUN = "-"


def blocks() -> dict[str, str]:
    return tables(read_boards(RESULTS / "race", WORKLOADS))


def tables(boards: list[Board]) -> dict[str, str]:
    """Return each block by the name of its marker."""
    machines = sorted({board.store.about["machine"] for board in boards})
    return {
        "headline": _headline(boards),
        "leads": _leads(boards),
        "losses": _losses(boards),
        "workloads": _workloads(boards),
        "settings": _settings(boards),
        "machine": f"Measured on {' and '.join(machines)}.",
    }


def times(ratio: float | None) -> str:
    return {None: _NOT_RUN, 0: "miss", math.inf: "only ours"}.get(ratio, f"{ratio or 0:.2f}×")


def outline(leads: Sequence[float]) -> str:
    """The wins, the median and the worst case. Of two middle leads, the lower counts."""
    if not leads:
        return _NOT_RUN
    wins = f"{sum(ratio > 1 for ratio in leads)} of {len(leads)}"
    return f"{wins}, {times(statistics.median_low(leads))}, {times(min(leads))}"


def _raced(boards: list[Board]) -> dict[str, str]:
    return {peer: title for peer, title in _PEERS.items() if any(b.best(peer) for b in boards)}


def _headline(boards: list[Board]) -> str:
    peers, rows = ("adamw", "muon", *UNTUNED), []
    for kind in dict.fromkeys(board.workload.kind for board in boards):
        group = [board for board in boards if board.workload.kind == kind]
        leads = {peer: [x for board in group if (x := board.lead(peer))] for peer in peers}
        saved = [lead.steps for lead in leads["adamw"]]
        costs = [board.step_cost for board in group if board.step_cost]
        rows.append(
            [
                kind,
                *(outline([lead.time for lead in leads[peer]]) for peer in peers),
                times(statistics.median_low(saved) if saved else None),
                times(statistics.median_high(costs) if costs else None),
            ]
        )
    return markdown(["Work", *(_PEERS[peer] for peer in peers), "Fewer steps", "Step cost"], rows)


def _leads(boards: list[Board]) -> str:
    def row(board: Board, ours: str) -> list[str]:
        leads, adamw = (board.lead(peer, ours) for peer in peers), board.lead("adamw", ours)
        return [*(times(x and x.time) for x in leads), times(adamw and adamw.steps)]

    peers, rows = _raced(boards), []
    for board in boards:
        costs = map(times, (board.step_cost, board.memory))
        rows.append([board.name, *row(board, "newton-cg"), *costs])
        if board.workload.closure:
            rows.append([f"{board.name}, no closure", *row(board, "no-closure"), *[_NOT_RUN] * 2])
    return markdown(["Workload", *peers.values(), "Fewer steps", "Step cost", "Memory"], rows)


def _losses(boards: list[Board]) -> str:
    def cell(result: Result | None) -> str:
        if not result or not result.curve:
            return "diverged" if result else _NOT_RUN
        return f"{result.best:#.4g}" + "".join(f" ({x:#.3g})" for x in result.figures.values())

    peers, rows = _raced(boards), []
    for board in boards:
        results = [board.whole("newton-cg"), *map(board.best, peers)]
        figures = "".join(f" ({name})" for name in results[0].figures) if results[0] else ""
        rows.append([board.name + figures, *map(cell, results)])
    return markdown(["Workload", OURS["newton-cg"], *peers.values()], rows)


def _workloads(boards: list[Board]) -> str:
    rows = []
    for board in boards:
        about = (str(board.store.about[key]) for key in ("description", "steps", "batch"))
        leads = ", ".join(times(lead.time) for lead in board.leads("adamw"))
        rows.append([board.name, board.workload.kind, *about, leads])
    return markdown(["Workload", "Kind", "Data and model", "Steps", "Batch", "Each seed"], rows)


def _settings(boards: list[Board]) -> str:
    names, rows = ["matrix", *FIRST], []
    for board in boards:
        lacking = board.search.lacking
        for peer, title in TUNED.items():
            if best := board.best(peer):
                cells = {name: f"{value:.2g}" for name, value in best.run.settings.items()}
                cells |= {name: f"**{cells[name]}**" for name in board.search.searched(peer)}
                cells |= {"beta2": str(best.run.settings["beta2"])} | dict.fromkeys(lacking, "")
                runs = sum(r.run.optimizer == peer and not r.run.seed for r in board.store.results)
                own = (cells.get(name, "") for name in names)
                rows.append([board.name, title, str(runs), str(best.run.steps), *own])
    return markdown(["Workload", "Peer", "Runs", "Steps", *(f"`{x}`" for x in names)], rows)


if __name__ == "__main__":
    texts = blocks()
    for page in PAGES:
        write_page(page, texts)
