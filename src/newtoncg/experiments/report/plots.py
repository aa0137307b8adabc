"""The plots. They use no `pyplot`, so they need no screen and leave no state behind."""

import io
import math
import warnings
from collections.abc import Sequence
from itertools import cycle, product
from typing import Any, Literal

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from newtoncg.experiments.records import Point, Result
from newtoncg.experiments.report.entries import Entry

Along = Literal["epoch", "seconds"]

FIGURES = {
    "validation_loss": "Validation loss",
    "validation_accuracy": "Validation accuracy",
    "train_loss": "Training loss",
    "train_accuracy": "Training accuracy",
}
INNER = {
    "cg_iterations": "CG iterations a step",
    "damping": "Damping",
    "step_size": "Step size",
    "fallback_fraction": "Fallbacks to the gradient",
}
_ALONG = {"epoch": "Epoch", "seconds": "Seconds of training"}
_SHARES = {"validation_accuracy", "train_accuracy", "fallback_fraction"}
# Okabe and Ito's palette, which colour-blind readers can tell apart, with a darker yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#8c7a00")
_SIZE = (4.4, 2.9)  # Inches: small, so that the labels can still be read on a phone.
_METADATA = ("Creator", "Date", "Format", "Type")
_STYLE = {
    "axes.edgecolor": "#b6bcc4",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": "#555d68",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e9ecef",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",
    "svg.hashsalt": "newtoncg",
    "text.parse_math": False,
    "xtick.color": "#555d68",
    "xtick.major.size": 0,
    "ytick.color": "#555d68",
    "ytick.major.size": 0,
}
_styled = style.context(_STYLE, after_reset=True)


def pens(entries: Sequence[Entry]) -> dict[str, dict[str, Any]]:
    """Give each entry, by name, the colour and the line style that it has in every plot."""
    styles = cycle(product(("solid", "dashed", "dotted"), _COLOURS))
    return {
        entry.name: {"linestyle": dashes, "color": colour}
        for entry, (dashes, colour) in zip(entries, styles, strict=False)
    }


def figures_of(point: Point) -> dict[str, float]:
    """Return what was measured at a point, under the names of `FIGURES` and `INNER`."""
    accuracy = {} if point.train_accuracy is None else {"train_accuracy": point.train_accuracy}
    validation = {f"validation_{name}": value for name, value in point.validation.items()}
    return {"train_loss": point.train_loss, **accuracy, **validation, **point.inner}


def measured(entries: Sequence[Entry]) -> set[str]:
    """Name the figures that any entry has."""
    return {name for point in _points(entries) for name in figures_of(point)}


def always_zero(entries: Sequence[Entry]) -> list[str]:
    """Name those of Newton-CG's own figures whose plot would show nothing."""
    points = _points(entries)
    return [name for name in INNER if not any(point.inner.get(name) for point in points)]


def smoothed(values: np.ndarray) -> np.ndarray:
    """Average each value with its neighbours, as many on either side, so that no trend lags."""
    reach, last = max(1, len(values) // 15), len(values) - 1
    radii = (min(reach, index, last - index) for index in range(len(values)))
    return np.array([values[i - radius : i + radius + 1].mean() for i, radius in enumerate(radii)])


@_styled
def curves(entries: Sequence[Entry], name: str, along: Along) -> Figure:
    """Plot one figure over time: faintly for each seed, and boldly their smoothed mean."""
    figure, axes = _single_plot()
    _draw_curves(axes, entries, name, along)
    return figure


@_styled
def overview(entries: Sequence[Entry], names: Sequence[str], along: Along) -> Figure:
    """Plot figures in two columns, with titles and a legend, to stand on their own."""
    rows, legend = math.ceil(len(names) / 2), 0.25 * math.ceil(len(entries) / 2)
    height = rows * _SIZE[1] + legend + 0.3
    figure = Figure((2 * _SIZE[0], height))
    figure.subplots_adjust(0.07, (legend + 0.7) / height, 0.98, 1 - 0.4 / height, 0.18, 0.45)
    for number, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, min(2, len(names)), number)
        axes.set_title(FIGURES[name], loc="left", fontsize="medium", fontweight="bold", pad=9)
        _draw_curves(axes, entries, name, along)
    lines = [Line2D([], [], **pen) for pen in pens(entries).values()]
    figure.legend(lines, [entry.name for entry in entries], loc="lower center", ncols=2)
    return figure


@_styled
def rates(entries: Sequence[Entry], which: Literal["final", "best"]) -> Figure:
    """Plot the validation loss at each rate tried, and a level line for an entry with no search."""

    def loss(result: Result) -> float:
        if result.diverged:
            return np.nan
        return result.best_loss if which == "best" else result.curve[-1].validation["loss"]

    figure, axes = _single_plot()
    drawn: list[list[Result]] = []
    by_name = pens(entries)
    # A chain borrows the searches of its optimizers, so those that ran alone are drawn first.
    for entry in sorted(entries, key=lambda entry: len(entry.runs[0].run.before)):
        pen = by_name[entry.name]
        if entry.runs[0] not in entry.search:
            axes.axhline(loss(entry.runs[0]), color=pen["color"], linestyle=(0, (4, 3)), lw=1.2)
        for search in entry.searches:
            if search not in drawn:
                drawn.append(search)
                tried, losses = np.array([(r.run.lr, loss(r)) for r in search], float).T
                axes.plot(tried, losses, marker="o", markersize=4, **pen)
                _mark_diverged(axes, tried[np.isnan(losses)], pen["color"])
    ticks = sorted({result.run.lr or 0 for search in drawn for result in search})
    ticks = ticks[:: 1 + len(ticks) // 7]
    axes.set(xscale="log", xlabel="Learning rate")
    axes.set_xticks(ticks, [f"{rate:g}" for rate in ticks])
    axes.minorticks_off()
    _cut_off_blow_ups(axes, entries, "validation_loss")
    return figure


@_styled
def svg(figure: Figure) -> str:
    """Return an `<svg>` element, which is also a file, the same for the same figure."""
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # Of missing glyphs: the viewer draws the text.
        figure.savefig(text, format="svg", metadata=dict.fromkeys(_METADATA))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _points(entries: Sequence[Entry]) -> list[Point]:
    return [point for entry in entries for result in entry.runs for point in result.curve]


def _single_plot() -> tuple[Figure, Axes]:
    """Fixed margins line the plots of a page up, and are quicker than a layout engine."""
    figure = Figure(_SIZE)
    return figure, figure.add_axes((0.14, 0.15, 0.83, 0.82))


def _draw_curves(axes: Axes, entries: Sequence[Entry], name: str, along: Along) -> None:
    drawn: list[np.ndarray] = []
    for entry, pen in zip(entries, pens(entries).values(), strict=True):
        seeds = [points for result in entry.runs if len(points := _series(result, name, along))]
        for points in seeds:
            axes.plot(*points.T, color=pen["color"], linewidth=0.8, alpha=0.35)
        if seeds:
            shared = min(map(len, seeds))
            x, y = mean = np.mean([points[:shared] for points in seeds], axis=0).T
            if any(np.array_equal(mean, earlier) for earlier in drawn):
                pen = pen | {"linestyle": (0, (2, 2))}  # Let the curve below show through.
            drawn.append(mean)
            axes.plot(x, smoothed(y), marker="o", markersize=4, markevery=[-1], zorder=3, **pen)
        if name in FIGURES:
            diverged = (result.curve for result in entry.runs if result.diverged)
            ends = [getattr(curve[-1], along) if curve else 0.0 for curve in diverged]
            _mark_diverged(axes, np.array(ends), pen["color"])
    axes.set_xlim(left=0)
    axes.set_xlabel(_ALONG[along])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    _scale_values(axes, entries, name)


def _series(result: Result, name: str, along: Along) -> np.ndarray:
    """Return a row of time and value for each point that has the figure."""
    points = ((getattr(point, along), figures_of(point)) for point in result.curve)
    return np.array([(time, figures[name]) for time, figures in points if name in figures])


def _mark_diverged(axes: Axes, places: np.ndarray, colour: str) -> None:
    """Put crosses on the upper edge."""
    if len(places):
        edge = axes.get_xaxis_transform()
        axes.plot(places, np.ones(len(places)), "x", color=colour, transform=edge, clip_on=False)


def _scale_values(axes: Axes, entries: Sequence[Entry], name: str) -> None:
    lowest, highest = axes.dataLim.intervaly
    if name.endswith("loss"):
        _cut_off_blow_ups(axes, entries, name)
    elif name in _SHARES:
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        if name in INNER or lowest == highest:
            axes.set_ylim(-0.03, 1.03)
    elif name in INNER and 0 < 100 * lowest < highest:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    elif name in INNER:
        axes.set_ylim(0, 1.1 * highest or 1)


def _cut_off_blow_ups(axes: Axes, entries: Sequence[Entry], name: str) -> None:
    """Keep one wild run from flattening the others, by the calmest run's highest loss."""
    runs = [result for entry in entries for result in entry.runs if result.curve]
    ceiling = 3 * min((_series(run, name, "epoch")[:, 1].max() for run in runs), default=np.inf)
    lowest, highest = axes.dataLim.intervaly
    if lowest < ceiling < highest:
        axes.set_ylim(lowest - 0.05 * (ceiling - lowest), ceiling)
