"""Finding where a table of translations starts.

A short pair looks much like a header, and no label tells them apart. So only known names count.
"""

import logging

from newtoncg.data.languages import is_heading
from newtoncg.data.names import is_machine_made, is_name
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.titles import REACH

logger = logging.getLogger(__name__)


def find_pair_start(rows: list[list[str]], options: ReadOptions, source: str) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    if options.header is not False and (index := pair_header(rows, options)) is not None:
        return index, True
    if options.header is None and len(rows) > 1 and _is_terse(rows[0], rows[1:]):
        logger.warning(
            "%s: the first row, %s, is taken as data. If it names the columns, pass --header.",
            *(source, [cell[:40] for cell in rows[0][:10]]),
        )
    return 0, bool(options.header)


def pair_header(rows: list[list[str]], options: ReadOptions) -> int | None:
    """Return the index of a row of known names that has only titles or an empty row above it."""
    lone = [sum(map(bool, row)) < 2 or row[0].startswith("#") for row in rows]
    single_column = all(lone)
    reach = 1 if single_column or options.skip_rows is not None else REACH
    for index, row in enumerate(rows[:reach]):
        on_top = all(lone[:index]) or not any(rows[index - 1])
        if on_top and _is_header(row, options, 1 if single_column else 2):
            return index
    return None


def _is_header(row: list[str], options: ReadOptions, needed: int) -> bool:
    names = [cell.casefold() for cell in row if cell]
    if options.trained_on.text_among(names) or options.column_names.intersection(names):
        return True
    return len(set(filter(is_heading, names))) >= needed or (
        len(names) > 1 and is_machine_made(names)
    )


def _is_terse(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row of words or short names stands above rows that all hold sentences."""
    others = [other for other in below if any(other)]
    if all(map(str.isidentifier, row)) and all(" " in "".join(other) for other in others):
        return True
    return all(map(is_name, row)) and not any(all(map(is_name, other)) for other in others)
