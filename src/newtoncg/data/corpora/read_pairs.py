"""A table of sentence pairs, or two line-aligned files → pairs."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.aligned import read_aligned
from newtoncg.data.corpora.examples import Skipped, first_skips
from newtoncg.data.corpora.leaks import refuse_swallowed_pairs
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.names import SPREADSHEET_ERRORS, is_rule
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.schema.sides import PairColumns
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import Table, as_text, spanning_sample
from newtoncg.data.text.cleaning import join_text
from newtoncg.data.wrong_task import LABELS_HINT, warn_if_labelled
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def read_pairs(
    source: str | Path,
    options: ReadOptions = NO_OPTIONS,
    target: Path | None = None,
    flag: str = "--target",
) -> Pairs:
    """Read a table or, with a `target`, two files whose lines go together. `flag` names that."""
    path, options = Path(source), replace(options, translating=True)
    if target:
        pairs = read_aligned(path, target, options, flag)
    else:
        with open_table(path, options) as table:
            pairs = _read_table(table, options, flag)
    skips = first_skips(pairs.skipped, pairs.unit)
    if not pairs:
        raise InputError(f"{source} has no pair with both a source and a target{skips}.")
    if count := len(pairs.skipped):
        logger.warning("%s: skipped %d of %d pairs%s.", source, count, count + len(pairs), skips)
    if pairs.sources == pairs.targets:
        logger.warning("%s: every target is the same as its source.", source)
    warn_if_labelled(pairs)
    return pairs


def _read_table(table: Table, options: ReadOptions, flag: str) -> Pairs:
    rows = list(table.rows)
    if not rows:
        raise InputError(f"{table.source} has no rows of data.")
    if len(table.names) < 2:
        raise InputError(
            f"{table.source}: found one column, but need a source and a target. Name the file of "
            f"its translations with {flag}, or what separates the columns with --delimiter. "
            f"{LABELS_HINT}."
        )
    source, target = PairColumns(table, spanning_sample(rows), options).sides()
    logger.info("%s: translating column %s to column %s.", table.source, source, target)
    layout = {**table.layout, "text_column": [str(source)], "label_column": str(target)}
    columns = ColumnNames((source.name,) if source.name else (), target.name)
    pairs = Pairs(table.source, unit=table.unit, layout=layout, columns=columns)
    sides = [source.index, target.index]
    for line, cells in rows:
        texts = [join_text(table, line, cells, [side]) for side in sides]
        if not options.quote:
            refuse_swallowed_pairs(table, line, texts)
        if fault := _fault(table, cells, sides, texts):
            pairs.skipped.append(Skipped(line, fault))
        else:
            pairs.add(line, *texts)
    if listed := [line for line, cells in rows if _is_sentence_list(cells[target.index])]:
        logger.warning(
            "%s: the target is a list of sentences, which are joined into one. If they are "
            "alternatives, give each a record of its own.",
            table.place(listed[0]),
        )
    return pairs


def _fault(table: Table, cells: list[Any], sides: list[int], texts: list[str]) -> str | None:
    """Return why a row is no pair, apart from an empty side."""
    if len(cells) > len(table.names):  # Either side may hold the stray delimiter.
        return f"{len(cells)} fields, not {len(table.names)}"
    if table.repeats_header(cells, sides):
        return "the header again"
    if errors := SPREADSHEET_ERRORS.intersection(texts):
        return f"the spreadsheet error {min(errors)}"
    return "a ruled line" if all(map(is_rule, texts)) else None


def _is_sentence_list(cell: object) -> bool:
    """Whether a cell lists several texts, and not the words of one."""
    return isinstance(cell, list) and sum(" " in as_text(item).strip() for item in cell) > 1
