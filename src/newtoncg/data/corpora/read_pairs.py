"""A table of sentence pairs, or two line-aligned files → pairs."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from newtoncg.data.corpora.aligned import read_aligned
from newtoncg.data.corpora.examples import Skipped
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.corpora.sifting import all_rows, open_quote, report_skipped
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.schema.choice import Schema
from newtoncg.data.schema.roles import choose_sides
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import Table, as_text
from newtoncg.data.wrong_task import LABELS_HINT, warn_if_labelled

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
    report_skipped(str(source), pairs, "pair", "a source and a target")
    if pairs.sources == pairs.targets:
        logger.warning("%s: every target is the same as its source.", source)
    warn_if_labelled(pairs)
    return pairs


def _read_table(table: Table, options: ReadOptions, flag: str) -> Pairs:
    rows = all_rows(
        table,
        f"a source and a target. Name the file of its translations with {flag}, or what "
        f"separates the columns with --delimiter. {LABELS_HINT}",
    )
    source, target = choose_sides(Schema(table, rows, options))
    logger.info("%s: translating column %s to column %s.", table.source, source, target)
    layout = {**table.layout, "text_column": [str(source)], "label_column": str(target)}
    columns = ColumnNames((source.name,) if source.name else (), target.name)
    pairs = Pairs(table.source, unit=table.unit, layout=layout, columns=columns)
    sides = [source.index, target.index]
    for line, cells in rows:
        texts = [table.text(line, cells, [side]) for side in sides]
        if not options.quote and any(_holds_rows(text, table) for text in texts):
            raise open_quote(table.place(line))
        if fault := table.fault(cells, sides):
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


def _holds_rows(text: str, table: Table) -> bool:
    """A text of several lines may be real, but not with a delimiter that prose would not have."""
    delimiter = table.layout.get("delimiter")
    return bool(delimiter and "\n" in text and re.search(re.escape(delimiter) + r"[^\s\d]", text))


def _is_sentence_list(cell: object) -> bool:
    """Whether a cell lists several texts, and not the words of one."""
    return isinstance(cell, list) and sum(" " in as_text(item).strip() for item in cell) > 1
