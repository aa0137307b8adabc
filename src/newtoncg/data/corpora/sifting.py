"""What the readers of all tasks share, as they sort rows into examples and skipped rows."""

import logging

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.tables.rows import Row, Table
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def all_rows(table: Table, needed: str) -> list[Row]:
    """Return the rows of a table of two columns or more. `needed` says which, and what to do."""
    if not (rows := list(table.rows)):
        raise InputError(f"{table.source} has no rows of data.")
    if len(table.names) < 2:
        raise InputError(f"{table.source}: found one column, but need {needed}.")
    return rows


def report_skipped(source: str, kept: Examples | Pairs, noun: str, needed: str) -> None:
    """Warn of skipped rows, and refuse a source that has no others."""
    parts = [f"{kept.unit} {line}: {reason}" for line, reason in kept.skipped[:3]]
    first = f" ({'; '.join(parts)}{'; ...' if kept.skipped[3:] else ''})" if parts else ""
    if not kept:
        raise InputError(f"{source} has no {noun} with both {needed}{first}.")
    if count := len(kept.skipped):
        logger.warning("%s: skipped %d of %d %ss%s.", source, count, count + len(kept), noun, first)


def open_quote(place: str) -> InputError:
    """Return the error for a quoted field that holds the rows after its own."""
    return InputError(
        f"{place}: a quote opens here and takes in the rows below. Close it, or pass --quote none "
        "if quotes are ordinary text, or --quote '\"' if not."
    )
