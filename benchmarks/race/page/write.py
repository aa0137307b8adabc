"""Write the tables and the plot of docs/speed.md, and those of two READMEs, from stored runs.

python -m benchmarks.race.page
"""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.pages import DOCS, RESULTS, filled, write_page
from benchmarks.race.page.tables import tables
from benchmarks.race.peers import TITLES
from benchmarks.race.scores import Board, read_boards

PAGE = DOCS / "speed.md"
READMES = DOCS.parent / "README.md", RESULTS.parent / "race" / "README.md"
_COLUMNS = 3
_COLOURS = {
    "adamw": "#0072b2",
    "soap": "#009e73",
    "muon": "#cc79a7",
    "prodigy": "#56b4e9",
    "adahessian": "#8c7a00",
    "classic": "#999999",
    "no-solve": "#e69f00",
    "newton-cg": "#d55e00",
}


def blocks() -> dict[str, str]:
    return tables(read_boards(RESULTS))


def plot(boards: list[Board]) -> Figure:
    rows = math.ceil(len(boards) / _COLUMNS)
    figure = Figure(figsize=(10, 0.6 + 2.2 * rows), layout="constrained")
    lines = {}
    for number, board in enumerate(boards, 1):
        axes = figure.add_subplot(rows, _COLUMNS, number)
        _draw(axes, board)
        lines |= {line.get_label(): line for line in axes.get_legend_handles_labels()[0]}
    figure.legend(handles=lines.values(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def _draw(axes: Axes, board: Board) -> None:
    """Draw each optimizer's median seed up to the target, on the clock that the tables use."""
    target = board.target
    for name, score in board.scores.items():
        end = score.middle.reached(target)
        curve = [point for point in score.middle.curve if not end or point.step <= end.step]
        axes.plot(
            [score.clock(point.step, point.seconds) for point in curve],
            [point.validation[target.figure] for point in curve],
            color=_COLOURS[name],
            linewidth=2.6 if name == "newton-cg" else 1.3,
            marker="o" if end else "x",
            markevery=[-1] if curve else None,
            label=TITLES[name],
        )
    axes.axhline(target.value, color="black", linestyle="dotted", linewidth=1)
    axes.set(title=board.name, xlabel="Seconds", ylabel=f"Validation {target.figure}")
    axes.set_xlim(left=0)
    if target.figure == "loss":
        axes.set_ylim(0.95 * target.value, min(axes.get_ylim()[1], 2 * target.value))
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    texts = blocks()
    write_page(PAGE, texts, plot(read_boards(RESULTS)))
    for readme in READMES:
        readme.write_text(filled(readme.read_text("utf-8"), texts), "utf-8")
