"""A table of sentence pairs, or two line-aligned files → pairs."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from newtoncg.data.examples import Skipped, first_skips
from newtoncg.data.leaks import open_quote
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.pair_columns import PairColumns
from newtoncg.data.pairs import Pairs
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import Table, spanning_sample
from newtoncg.data.texts import join_text
from newtoncg.data.wrong_task import LABELS_HINT, warn_if_labelled
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_TABLE_NAME = re.compile(r"\.(csv|tsv|jsonl?)(\.gz)?$", re.IGNORECASE)


def read_pairs(
    source: str | Path,
    options: ReadOptions = NO_OPTIONS,
    target: Path | None = None,
    flag: str = "--target",
) -> Pairs:
    """Read a table or, with a `target`, two files whose lines go together. `flag` names that."""
    path, options = Path(source), replace(options, translating=True)
    if target:
        pairs = _read_aligned(path, target, options, flag)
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


def _read_aligned(source: Path, target: Path, options: ReadOptions, flag: str) -> Pairs:
    """Pair by line number, so an empty line costs its own pair and never shifts the others."""
    sources, targets = _read_lines(source, options, flag), _read_lines(target, options, flag)
    common = min(len(sources), len(targets))
    if any(text for _, text in (*sources[common:], *targets[common:])):
        raise InputError(
            f"{source} has {len(sources)} lines, but {target} has {len(targets)}. Each line of "
            "one must translate the same line of the other."
        )
    if shifted := _shifted_lines(sources, targets):
        logger.warning(
            "%s and %s have equally many sentences, but empty lines in different places. If those "
            "are only spacing, remove them: the pairs from line %d to %d are then mismatched.",
            *(source, target, min(shifted), max(shifted)),
        )
    pairs = Pairs(str(source), layout={"format": "lines", "target": str(target)})
    for (line, text), (_, translation) in zip(sources, targets, strict=False):
        pairs.add(line, text, translation)
    return pairs


def _shifted_lines(sources: list[tuple[int, str]], targets: list[tuple[int, str]]) -> list[int]:
    """Return the lines that would pair otherwise, if the files also match without empty lines."""
    first, second = ([line for line, text in side if text] for side in (sources, targets))
    if len(first) != len(second):
        return []
    return [line for pair in zip(first, second, strict=True) if len(set(pair)) > 1 for line in pair]


def _read_lines(path: Path, options: ReadOptions, flag: str) -> list[tuple[int, str]]:
    if not options.format and _TABLE_NAME.search(path.name):
        raise InputError(
            f"{path}: with {flag}, each whole line is a sentence, a table's header and quotes "
            f"too. Put both sides in one table and leave out {flag}; --label-column names the "
            "target's column. If these are plain lines, pass --format lines."
        )
    with open_table(path, replace(options, format=options.format or "lines")) as table:
        divided = options.text_column or options.label_column or options.delimiter
        if divided or table.layout["format"] != "lines":
            raise InputError(
                f"{path}: with {flag}, each whole line of a text file is a sentence. For a "
                f"table, put both sides in it and leave out {flag}."
            )
        return [(line, join_text(table, line, cells, [0])) for line, cells in table.rows]


def _read_table(table: Table, options: ReadOptions, flag: str) -> Pairs:
    rows, width = list(table.rows), len(table.names)
    if not rows:
        raise InputError(f"{table.source} has no rows of data.")
    if width < 2:
        raise InputError(
            f"{table.source}: found one column, but need a source and a target. Name the file of "
            f"its translations with {flag}, or what separates the columns with --delimiter. "
            f"{LABELS_HINT}."
        )
    sides = source, target = PairColumns(table, spanning_sample(rows), options).sides()
    logger.info("%s: translating column %s to column %s.", table.source, source, target)
    layout = {**table.layout, "text_column": [str(source)], "label_column": str(target)}
    names = [column.name for column in sides]
    columns = ColumnNames((source.name,) if source.name else (), target.name)
    pairs = Pairs(table.source, unit=table.unit, layout=layout, columns=columns)
    for line, cells in rows:
        texts = [join_text(table, line, cells, [column.index]) for column in sides]
        if not options.quote:
            _refuse_swallowed_rows(table, line, texts)
        if len(cells) > width:  # Either side may hold the stray delimiter.
            pairs.skipped.append(Skipped(line, f"{len(cells)} fields, not {width}"))
        elif all(names) and texts == names:
            pairs.skipped.append(Skipped(line, "the header again"))
        else:
            pairs.add(line, *texts)
    return pairs


def _refuse_swallowed_rows(table: Table, line: int, texts: list[str]) -> None:
    """A text of several lines may be real, but not with a delimiter that prose would not have."""
    delimiter = re.escape(str(table.layout.get("delimiter", "")))
    if delimiter and any(
        "\n" in text and re.search(rf"{delimiter}[^\s\d]", text) for text in texts
    ):
        raise open_quote(table.place(line))
