"""Curves as files that other programs open: a table of every point, and a picture."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from newtoncg.data.tables.export import table_writer
from newtoncg.experiments.report import plots
from newtoncg.experiments.report.entries import Entry
from newtoncg.storage.files import replacing, write_atomically

_RUN = ("experiment", "optimizer", "lr", "seed", "chosen", "diverged")
_TIME = ("step", "epoch", "seconds")


def write_table(path: Path, experiments: Mapping[str, Sequence[Entry]]) -> None:
    """Write a row for each point of each run, those of the rate searches too."""
    rows = [row for title, entries in experiments.items() for row in _rows(title, entries)]
    columns = [*_RUN, *_TIME, *plots.FIGURES, *plots.INNER, "skipped"]
    with replacing(path) as partial, partial.open("wb") as file:
        table_writer(path, {})(file, columns, ([row.get(name) for name in columns] for row in rows))


def write_picture(path: Path, entries: Sequence[Entry], along: plots.Along) -> None:
    """Draw the validation and training curves into one SVG file."""
    measured = plots.measured(entries)
    names = [name for name in plots.FIGURES if name in measured] or ["validation_loss"]
    write_atomically(path, plots.svg(plots.overview(entries, names, along)).encode())


def _rows(title: str, entries: Sequence[Entry]) -> Iterator[dict[str, Any]]:
    for entry in entries:
        # A chain's search is made of its optimizers' own runs, not of the chain's.
        tried = [] if entry.runs[0].run.before else entry.discarded
        for result in (*entry.runs, *tried):
            run, chosen = result.run, result in entry.runs
            about = (title, entry.name, run.lr, run.seed, chosen, result.diverged)
            for point in result.curve:
                times = {name: getattr(point, name) for name in _TIME}
                yield dict(zip(_RUN, about, strict=True)) | times | plots.figures_of(point)
