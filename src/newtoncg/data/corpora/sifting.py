"""What the readers of all tasks share, as they sort rows into examples and skipped rows."""

import logging
import re
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.examples import Examples, Skipped
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_RECORD_FORMATS = ("jsonl", "json", "parquet")  # An empty record is data; an empty line is not.


def table_path(source: str, lacking: str) -> Path:
    """Refuse a folder of classes, which cannot hold what the task needs."""
    if Path(source).is_dir():
        raise InputError(f"{source} is a folder, which cannot give texts {lacking}. Name a table.")
    return Path(source)


def all_rows(table: Table, needed: str) -> list[Row]:
    """Return the rows of a table of two columns or more. `needed` says which, and what to do."""
    if not (rows := list(table.rows)):
        raise InputError(f"{table.source} has no rows of data.")
    if len(table.names) < 2:
        raise InputError(f"{table.source}: found one column, but need {needed}.")
    return rows


def is_totals(cells: list[Any]) -> bool:
    """Whether a last row starts as a spreadsheet's row of sums does."""
    return bool(_TOTAL.fullmatch(as_text(cells[0]).strip()))


def skip(examples: Examples, table: Table, row: Row, fault: str) -> None:
    """Count a row as skipped, unless it is only an empty line."""
    line, cells = row
    if not is_blank(cells) or table.layout["format"] in _RECORD_FORMATS:
        examples.skipped.append(Skipped(line, fault))


def report_unused(examples: Examples) -> None:
    """Say which columns were taken, if any others were not."""
    layout = examples.layout
    if unused := layout.get("unused_columns"):
        second = f", paired with {layout['pair_column']}" if "pair_column" in layout else ""
        logger.info(
            "%s: the label is column %s and the text is column %s%s. Not used: %s.",
            *(examples.source, layout["label_column"], " + ".join(layout["text_column"]), second),
            ", ".join(unused[:10]),
        )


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
