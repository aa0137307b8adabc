"""A quiet look at the top of a file, from which tasks tell whether it is meant for them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from newtoncg.data.corpora.two_files import read_table
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Schema
from newtoncg.data.schema.indicators import fold_indicators
from newtoncg.data.schema.roles import choose_label, choose_score
from newtoncg.data.tables.rows import is_blank
from newtoncg.errors import InputError


class Glimpse(NamedTuple):
    """The cells that would be taken as labels, by place, and whether indicators gave them."""

    cells: dict[str, Any]
    indicators: bool = False


def glimpse(source: str, options: ReadOptions) -> Glimpse:
    """Look into a regular file, as a pipe cannot be read twice. Its faults are left to a reader."""
    if Path(source).is_file() and Path(options.labels or source).is_file():
        with quietly(), suppress(InputError, OSError):
            table, rows, options = fold_indicators(*read_table(source, options, limit=20_000))
            rows = [row for row in rows if not table.fault(row, [])]
            schema = Schema(table, rows, options)
            try:
                column = choose_label(schema)
            except InputError:
                column = choose_score(schema)
            cells = {table.place(line): cells[column.index] for line, cells in rows}
            return Glimpse(cells if table.names[1:] else {}, "indicator_columns" in table.layout)
    return Glimpse({})


def first_records(source: str, options: ReadOptions) -> list[dict[str, Any]]:
    """Return none for a pipe, or for a file that its reader will refuse."""
    if Path(source).is_file():
        with quietly(), suppress(InputError, OSError):
            table, rows, _ = read_table(source, replace(options, whole_lists=True), limit=100)
            names = [name.strip().casefold() for name in table.names]
            filled = (cells for _, cells in rows if not is_blank(cells))
            return [dict(zip(names, cells, strict=False)) for cells in filled]
    return []


@contextmanager
def quietly() -> Iterator[None]:
    """Keep a first look at a file from saying what its reading will say again."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
