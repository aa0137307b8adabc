"""A table of sentence pairs, or two line-aligned files → pairs."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from newtoncg.data.corpora.examples import report_skipped
from newtoncg.data.corpora.folders import TABLES
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.corpora.two_files import read_table
from newtoncg.data.names import LABEL_ROLES, is_name, is_number, role_of, side_of
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.schema.columns import Schema
from newtoncg.data.schema.roles import LABELS_HINT, choose_sides
from newtoncg.data.source import suffix_of
from newtoncg.data.tables.delimited import open_quote
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import Table, as_text
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def read_pairs(
    source: str | Path,
    options: ReadOptions = NO_OPTIONS,
    target: Path | None = None,
    flag: str = "--target",
) -> Pairs:
    """Read a table or, with a `target`, two files whose lines go together. `flag` names that."""
    pairs = _aligned(source, target, options, flag) if target else _table(source, options, flag)
    report_skipped(pairs, len(pairs), "pair", "a source and a target")
    if pairs.sources == pairs.targets:
        logger.warning("%s: every target is the same as its source.", source)
    _warn_if_classes(pairs)
    return pairs


def _table(path: str | Path, options: ReadOptions, flag: str) -> Pairs:
    table, rows, _ = read_table(str(path), options)
    if not (rows and table.names[1:] and table.own_names):
        raise InputError(
            f"{path}: found {'one column' if rows else 'no rows'}, but need a source and a target. "
            f"Name the file of its translations with {flag}, or what separates the columns with "
            f"--delimiter. {LABELS_HINT}."
        )
    source, target = choose_sides(Schema(table, rows, options))
    logger.info("%s: column %s is translated to column %s.", path, source, target)
    layout = {**table.layout, "text_column": [str(source)], "label_column": str(target)}
    columns = ColumnNames((source.name,) if source.name else (), target.name)
    pairs = Pairs(table.source, unit=table.unit, layout=layout, columns=columns)
    sides = [source.index, target.index]
    for row in rows:
        first, second = (table.text(*row, [side]) for side in sides)
        check_quotes(table, row[0], (first, second), options)
        items = row[1][target.index] if isinstance(row[1][target.index], list) else ()
        listed = sum(" " in as_text(item).strip() for item in items) > 1 and "several targets"
        pairs.take(row[0], first, second, table.fault(row, sides) or listed or None)
    return pairs


def check_quotes(table: Table, line: int, texts: Iterable[str], options: ReadOptions) -> None:
    """A text of several lines may be real, but not with a delimiter that prose would not have."""
    if (mark := table.layout.get("delimiter")) and not options.quote:
        astray = re.compile(re.escape(mark) + r"[^\s\d]")
        if any("\n" in text and astray.search(text) for text in texts):
            raise open_quote(table.place(line))


def _aligned(source: str | Path, target: Path, options: ReadOptions, flag: str) -> Pairs:
    """Pair by line number, so an empty line costs its own pair and never shifts the others."""
    sources, targets = _read_lines(Path(source), options, flag), _read_lines(target, options, flag)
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
    pairs = Pairs(str(source), layout={"format": "lines", "target": str(target)})
    for line in filter(targets.__contains__, sources):
        pairs.take(line, sources[line], targets[line])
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


def _warn_if_classes(pairs: Pairs) -> None:
    """Warn if a side's short values each stand for more texts than a phrase has ways to say it."""
    sources, targets, name = set(pairs.sources), set(pairs.targets), pairs.columns.label
    side, values, texts = ("targets", targets, sources)
    if len(sources) < len(targets):
        side, values, texts, name = "sources", sources, targets, "".join(pairs.columns.text)
    each = 2 if role_of(name) in LABEL_ROLES and not side_of(name) else min(max(len(values), 3), 10)
    short = sum(is_name(value) or is_number(value) for value in values)
    if len(texts) >= each * len(values) and 2 * short > len(values):
        sign = f"{len(texts)} texts share only {len(values)}, such as {min(values)[:40]!r}"
        logger.warning(
            "%s: the %s look like labels: %s. %s.", pairs.source, side, sign, LABELS_HINT
        )
