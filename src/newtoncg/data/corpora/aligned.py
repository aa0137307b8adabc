"""Two files whose lines translate each other → pairs."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.opening import open_table
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_TABLE_NAME = re.compile(r"\.(csv|tsv|jsonl?)(\.gz)?$", re.IGNORECASE)


def read_aligned(source: Path, target: Path, options: ReadOptions, flag: str) -> Pairs:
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
        return [(line, table.text(line, cells, [0])) for line, cells in table.rows]
