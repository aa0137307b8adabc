"""A table of sentence pairs, or two line-aligned files → pairs."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from newtoncg.data.corpora.examples import report_skipped
from newtoncg.data.corpora.folders import TABLES
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.languages import side_of
from newtoncg.data.names import LABEL_ROLES, is_name, is_number, role_of
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.schema.choice import Schema
from newtoncg.data.schema.roles import LABELS_HINT, choose_sides
from newtoncg.data.source import suffix_of
from newtoncg.data.tables.delimited import open_quote
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import as_text
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def read_pairs(
    source: str | Path,
    options: ReadOptions = NO_OPTIONS,
    target: Path | None = None,
    flag: str = "--target",
) -> Pairs:
    """Read a table or, with a `target`, two files whose lines go together. `flag` names that."""
    path = Path(source)
    pairs = (
        _read_aligned(path, target, options, flag) if target else _read_table(path, options, flag)
    )
    report_skipped(pairs, len(pairs), "pair", "a source and a target")
    if pairs.sources == pairs.targets:
        logger.warning("%s: every target is the same as its source.", source)
    _warn_if_classes(pairs, "targets", pairs.columns.label, pairs.targets, pairs.sources)
    _warn_if_classes(pairs, "sources", "".join(pairs.columns.text), pairs.sources, pairs.targets)
    return pairs


def _add(pairs: Pairs, line: int, source: str, target: str, fault: str | None = None) -> None:
    if fault or not (source and target):
        pairs.skip(line, fault or ("no target" if source else "no source"))
    else:
        pairs.add(line, source, target)


def _read_table(path: Path, options: ReadOptions, flag: str) -> Pairs:
    with open_table(path, options) as table:
        rows = list(table.rows)
    (table if table.own_names else replace(table, names=[])).require_columns(
        rows,
        f"a source and a target. Name the file of its translations with {flag}, or what "
        f"separates the columns with --delimiter. {LABELS_HINT}.",
    )
    source, target = choose_sides(Schema(table, rows, options))
    logger.info("%s: column %s is translated to column %s.", path, source, target)
    layout = {**table.layout, "text_column": [str(source)], "label_column": str(target)}
    columns = ColumnNames((source.name,) if source.name else (), target.name)
    pairs = Pairs([], [], [], [], table.source, table.unit, layout, columns)
    sides, mark = [source.index, target.index], None if options.quote else layout.get("delimiter")
    for row in rows:
        first, second = (table.text(*row, [side]) for side in sides)
        # A text of several lines may be real, but not with a delimiter that prose would not have.
        spread = (text for text in (first, second) if mark and "\n" in text)
        if any(re.search(re.escape(str(mark)) + r"[^\s\d]", text) for text in spread):
            raise open_quote(table.place(row[0]))
        _add(pairs, row[0], first, second, table.fault(row, sides))
    lists = ((n, cells[target.index]) for n, cells in rows if isinstance(cells[target.index], list))
    if listed := [n for n, items in lists if sum(" " in as_text(i).strip() for i in items) > 1]:
        logger.warning(
            "%s: the target is a list of sentences, which are joined into one. If they are "
            "alternatives, give each a record of its own.",
            table.place(listed[0]),
        )
    return pairs


def _read_aligned(source: Path, target: Path, options: ReadOptions, flag: str) -> Pairs:
    """Pair by line number, so an empty line costs its own pair and never shifts the others."""
    sources, targets = _read_lines(source, options, flag), _read_lines(target, options, flag)
    first, second = ([line for line in side if side[line]] for side in (sources, targets))
    if not (sources.keys() & targets.keys()).issuperset(first + second):
        raise InputError(
            f"{source} has {len(sources)} lines, but {target} has {len(targets)}. Each line of "
            "one must translate the same line of the other."
        )
    if len(first) == len(second) and (shifted := set(first) ^ set(second)):
        logger.warning(
            "%s and %s have equally many sentences, but empty lines in different places. If those "
            "are only spacing, remove them: the pairs from line %d to %d are then mismatched.",
            *(source, target, min(shifted), max(shifted)),
        )
    pairs = Pairs([], [], source=str(source), layout={"format": "lines", "target": str(target)})
    for line in filter(targets.__contains__, sources):
        _add(pairs, line, sources[line], targets[line])
    return pairs


def _read_lines(path: Path, options: ReadOptions, flag: str) -> dict[int, str]:
    with open_table(path, replace(options, format=options.format or "lines")) as table:
        divided = options.text_column or options.label_column or options.delimiter
        named = not options.format and suffix_of(path) in {*TABLES, ".json"}
        if divided or named or table.layout["format"] != "lines":
            raise InputError(
                f"{path}: with {flag}, each whole line is a sentence, a table's header and quotes "
                f"too. Put both sides in one table and leave out {flag}; --label-column names the "
                "target's column. If these are plain lines, pass --format lines alone."
            )
        return {line: table.text(line, cells, [0]) for line, cells in table.rows}


def _warn_if_classes(
    pairs: Pairs, side: str, name: str, values: Iterable[str], others: Iterable[str]
) -> None:
    """Warn if short values each stand for more texts than a phrase has ways to say it.

    That is ten, or fewer where there are fewer values, or two in a column named as labels are.
    """
    distinct, texts = list(dict.fromkeys(values)), len(set(others))
    named = role_of(name) in LABEL_ROLES and not side_of(name)
    each = 2 if named else min(max(len(distinct), 3), 10)
    short = (is_name(value) or is_number(value) for value in distinct)
    if texts >= each * len(distinct) and sum(short) > len(distinct) / 2:
        logger.warning(
            "%s: the %s look like labels, not sentences: %d texts share only %d, such as %r. %s.",
            *(pairs.source, side, texts, len(distinct), distinct[0][:40], LABELS_HINT),
        )
