"""Finding where a table of translations starts.

A short pair looks much like a header, and no label tells them apart. So only known names count.
"""

import logging
from enum import IntEnum
from itertools import pairwise

from newtoncg.data.languages import is_heading, language_of, side_of
from newtoncg.data.names import is_machine_made, is_name, is_number
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.titles import REACH, filled, is_list, may_head_list

logger = logging.getLogger(__name__)

_NOTES = 3  # rows such as "Author,Ann" that may stand above a sure header with no empty row


class _Names(IntEnum):
    """How plainly a row's cells are column names."""

    NONE = 0
    ONE = 1  # of a single column
    USUAL = 2
    SURE = 3  # two languages, both sides, or names from a flag or the model


def find_pair_start(rows: list[list[str]], options: ReadOptions, source: str) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    if options.header is not False and (index := pair_header(rows, options)) is not None:
        return index, True
    top = _below_titles(rows) if options.skip_rows is None else 0
    if options.header:
        return top, True
    if options.header is None and _stands_out(rows[top], rows[top + 1 :]):
        logger.warning(
            "%s: the first row, %s, is taken as data. If it names the columns, pass --header; "
            "if it is a title, --skip-rows.",
            *(source, [cell[:40] for cell in rows[top][:10]]),
        )
    return 0, False  # What looks like a title may be a source that lacks its target.


def pair_header(rows: list[list[str]], options: ReadOptions) -> int | None:
    """Return the index of the likeliest header: a note such as "Language,German" has names too."""
    reach = min(len(rows), REACH if options.skip_rows is None else 1)
    listed = is_list(rows)
    ranks = [_rank(rows, index, options, listed) for index in range(reach)]
    return ranks.index(max(ranks)) if any(ranks) else None


def _rank(rows: list[list[str]], index: int, options: ReadOptions, listed: bool) -> _Names:
    """Judge a row's names, if it has no more than titles or notes above it."""
    names = [cell for cell in rows[index] if cell]
    expected = _are_expected(names, options)
    if listed and len(names) == 1:
        named = may_head_list(rows, index) and (expected or _heads_list(names[0]))
        return _Names.ONE if named else _Names.NONE
    on_top = all(map(_is_lone, rows[:index])) or not any(rows[index - 1])
    headings = _headings(rows[index], rows[index + 1 :])
    if (expected or _name_both_sides(headings)) and (on_top or index <= _NOTES):
        return _Names.SURE
    usual = len(headings) > 1 or (len(names) > 1 and is_machine_made(names))
    return _Names.USUAL if usual and on_top else _Names.NONE


def _are_expected(names: list[str], options: ReadOptions) -> bool:
    asked = options.column_names.intersection(map(str.casefold, names))
    return bool(asked) or options.trained_on.text_among(names)


def _heads_list(cell: str) -> bool:
    """Whether a word alone names a column. `hi` and `NO` are languages; `Hi` and `No` are not."""
    return is_heading(cell) and not (len(cell) == 2 and cell.istitle())


def _headings(row: list[str], below: list[list[str]]) -> set[str]:
    """Return the usual names in a row, except tags such as `German` that the next row repeats."""
    tags = set(enumerate(below[0])) if below and below[0] != row else set()
    return {c.casefold() for i, c in enumerate(row) if (i, c) not in tags and is_heading(c)}


def _name_both_sides(headings: set[str]) -> bool:
    return any(len({*map(kind, headings)} - {None}) > 1 for kind in (language_of, side_of))


def _is_lone(row: list[str]) -> bool:
    return filled(row) < 2 or row[0].startswith("#")


def _below_titles(rows: list[list[str]]) -> int:
    """Pass over titles. A lone cell in a row of full width is one only above an empty row."""
    if is_list(rows):
        return 0
    for index, (row, after) in enumerate(pairwise(rows)):
        if filled(row) > 1 or (any(row) and len(row) > 1 and any(after)):
            return index
    return len(rows) - 1


def _stands_out(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is set apart, or has a word above numbers or short names above sentences."""
    others = [other for other in below if any(other)]
    if not others:
        return False
    if not any(below[0]) and len(others) == len(below) - 1 > 1:
        return True
    if row[0].strip(".").isalpha() and all(is_number(other[0]) for other in others):
        return True
    if all(map(str.isidentifier, row)) and all(" " in "".join(other) for other in others):
        return True
    return all(map(is_name, row)) and not any(all(map(is_name, other)) for other in others)
