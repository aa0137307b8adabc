"""A quiet look at the top of a file, from which tasks tell whether it is meant for them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.two_files import open_labelled
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.choice import Schema
from newtoncg.data.schema.indicators import find_indicators
from newtoncg.data.schema.roles import choose_label, choose_score
from newtoncg.errors import InputError

_ROWS = 20_000


@dataclass(frozen=True)
class Glimpse:
    """The cells that would be taken as labels, each under the start of a message about its row.

    `indicators` says that they were gathered from indicator columns.
    """

    cells: dict[str, Any]
    indicators: bool = False


def glimpse(source: str, options: ReadOptions) -> Glimpse:
    """Look into a regular file, as a pipe cannot be read twice. Its faults are left to a reader."""
    if Path(source).is_file() and Path(options.labels or source).is_file():
        with _silence(), suppress(InputError, OSError):
            return _labels_of(Path(source), options)
    return Glimpse({})


def _labels_of(path: Path, options: ReadOptions) -> Glimpse:
    with open_labelled(path, options) as (table, options):
        rows = [row for row in islice(table.rows, _ROWS) if len(row[1]) == len(table.names)]
    if not rows or len(table.names) < 2:
        return Glimpse({})
    if (found := find_indicators(table, rows, options)) and found.plain:
        (table, rows, _), options = found.fold(table, rows), found.options(options)
    schema = Schema(table, rows, options)
    try:
        column = choose_label(schema)
    except InputError:
        column = choose_score(schema)
    cells = {table.place(line): cells[column.index] for line, cells in rows}
    return Glimpse(cells, bool(found and found.plain))


@contextmanager
def _silence() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
