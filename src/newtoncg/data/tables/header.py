"""Finding where the data starts, below titles and column names.

The header is the row with the most familiar names; the plainer they are, the more may stand above
it. Without such a row, it is the first one below the titles, if that does not fit its columns.
"""

import logging
from collections import Counter
from collections.abc import Collection
from enum import IntEnum
from itertools import pairwise
from statistics import median

from newtoncg.data.languages import is_heading, language_of, side_of
from newtoncg.data.names import (
    TEXT_ROLES,
    USUAL_VALUES,
    Role,
    is_machine_made,
    is_name,
    is_number,
    plain_role,
    role_of,
)
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_REACH = 20  # rows in which a header is looked for
_COLUMNS = 200  # enough to recognise one


class _Names(IntEnum):
    """How familiar a row's names are. Fewer rows than this may look like data above it."""

    NONE = 0
    USUAL = 1
    SURE = 4  # a text and a label, two languages, or a source and a target
    ASKED = _REACH  # by a flag


class Top:
    """The first rows of a table, with what their columns usually hold."""

    def __init__(self, rows: list[list[str]], options: ReadOptions, labels: Collection[str]):
        self.rows = rows = [[cell.strip() for cell in row[:_COLUMNS]] for row in rows]
        self.options, self.labels = options, {*labels, *USUAL_VALUES}
        self.reach = min(len(rows), _REACH if options.skip_rows is None else 1)
        # Distinct rows only, or a repeated header would look like data.
        distinct = {tuple(cell.casefold() for cell in row) for row in rows}
        self.counts = Counter(item for row in distinct for item in enumerate(row) if item[1])
        # In a single column, a title looks like data.
        self.is_list = 2 * sum(_filled(row) > 1 for row in rows) <= sum(map(any, rows))

    def find_start(self, source: str) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header."""
        header = self.options.header
        if header is not False and (named := self.named_header()) is not None:
            return named, True
        start = self._below_titles()
        if header is None:
            header = self._is_unusual_header(start, source)
        # A lone cell right above the data may be a text that lacks its label.
        return start if header or self._is_set_apart(start) else 0, header

    def named_header(self) -> int | None:
        """Return the index of the row above the data that has the most familiar column names."""
        judge = self._as_pair_names if self.options.translating else self._as_names
        ranks = [judge(index) for index in range(self.reach)]
        found = [i for i, rank in enumerate(ranks) if rank > self._data_above(i, ranks)]
        if self.is_list or not self.options.translating:  # Among pairs, data may hold a name too.
            found.sort(key=lambda index: _filled(self.rows[index]), reverse=True)
        return max(found, key=ranks.__getitem__, default=None)

    def _data_above(self, index: int, ranks: list[_Names]) -> int:
        """Count the rows that may be data. Without labels, only their place marks notes."""
        above, translating = self.rows[:index], self.options.translating
        if translating and (_filled(self.rows[index]) > 1 or not self.is_list):
            return 0 if self._is_set_apart(index) or all(map(_is_title, above)) else index
        if translating or self.is_list:
            return 0 if index < 5 and self._is_set_apart(index) else index
        return sum(self._is_data(row) for row, rank in zip(above, ranks, strict=False) if not rank)

    def _as_names(self, index: int) -> _Names:
        """Judge a row of a labelled table. A cell that comes again in its column is no name."""
        row = self.rows[index]
        fresh = [cell for i, cell in enumerate(row) if self.counts[i, cell.casefold()] == 1]
        if self._is_asked(fresh) or (index == 0 and self.options.trained_on.text_among(row)):
            return _Names.ASKED
        roles = [role for cell in fresh if (role := plain_role(cell))]
        has_text = any(role in TEXT_ROLES for role in roles)
        has_label = Role.LABEL in roles or Role.CATEGORY in roles
        if has_text and has_label:
            return _Names.SURE
        if self.is_list or _filled(row) < 2 or any(map(is_number, row)):
            return _Names(has_text and self.is_list)
        single_words = all(is_name(cell) and " " not in cell for cell in row)
        above_prose = any(
            role_of(name) in TEXT_ROLES and cell.count(" ") > 1
            for other in self.rows[index + 1 : index + 6]
            for name, cell in zip(row, other, strict=False)
        )
        if len(roles) > 1 or "text" in map(str.lower, fresh) or (single_words and above_prose):
            return _Names.USUAL
        return _Names(bool(roles) and (has_label or single_words) and not self._is_data(row))

    def _as_pair_names(self, index: int) -> _Names:
        """Judge a row among pairs. A short pair looks like a header, so only known names count."""
        row, after = self.rows[index], self.rows[index + 1 : index + 2]
        names = [cell for cell in row if cell]
        expected = self._is_asked(names) or self.options.trained_on.text_among(names)
        if self.is_list and len(names) == 1:  # `hi` and `NO` are languages; `Hi` and `No` are not.
            greeting = len(names[0]) == 2 and names[0].istitle()
            return _Names(expected or (is_heading(names[0]) and not greeting))
        tags = {item for other in after if other != row for item in enumerate(other)}
        known = {c.casefold() for i, c in enumerate(row) if (i, c) not in tags and is_heading(c)}
        if expected or any(
            len({*map(kind, known)} - {None}) > 1 for kind in (language_of, side_of)
        ):
            return _Names.SURE
        return _Names(len(known) > 1 or (len(names) > 1 and is_machine_made(names)))

    def _is_asked(self, names: list[str]) -> bool:
        return not self.options.column_names.isdisjoint(map(str.casefold, names))

    def _is_data(self, row: list[str]) -> bool:
        """Whether a cell is a label that we know, or comes again further down its column."""
        cells = [cell.casefold() for cell in row]
        return any(c in self.labels or self.counts[i, c] > 1 for i, c in enumerate(cells))

    def _is_set_apart(self, index: int) -> bool:
        """Whether an empty row or a comment stands right above a row."""
        above = self.rows[index - 1]
        return index > 0 and (not any(above) or above[0].startswith("#"))

    def _below_titles(self) -> int:
        """Pass over lone cells, comments, and a block of notes that an empty row sets apart."""
        start = 0
        for index, (row, after) in enumerate(pairwise(self.rows[: self.reach])):
            # A short pair looks like a note, and one that lacks a side like a title.
            is_pair = not _is_title(row) or (any(row) and len(row) > 1 and any(after))
            if self.is_list or (is_pair if self.options.translating else self._is_data(row)):
                break
            notes = not any(row) and all(is_name(r[0]) for r in self.rows[start:index] if any(r))
            if (index == start and _is_title(row)) or (notes and 2 * index < len(self.rows)):
                start = index + 1
        return next((i for i in range(start, len(self.rows)) if any(self.rows[i])), 0)

    def _is_unusual_header(self, index: int, source: str) -> bool:
        """Judge a row without familiar names by how it differs from the rows below."""
        row, below = self.rows[index], [r for r in self.rows[index + 1 :] if any(r)]
        names = [cell for cell in row if cell]
        shown = [name[:40] for name in names[:10]]
        if self.options.translating:
            apart = 1 < len(below) == len(self.rows) - index - 2 and not any(self.rows[index + 1])
            if apart or (below and _is_unlike_pairs(row, below)):
                logger.warning(
                    "%s: the first row, %s, is taken as data. If it names the columns, pass "
                    "--header; if it is a title, --skip-rows.",
                    *(source, shown),
                )
            return False
        if is_machine_made(names):
            return True
        if not below or row in below or self._is_data(row) or any(map(is_number, names)):
            return False
        if self.is_list:
            return is_name(names[0]) and names[0][0].isupper() and role_of(names[0]) in TEXT_ROLES
        columns = [[r[i] for r in below if i < len(r) and r[i]] for i in range(len(row))]
        pairs = [(c, col) for c, col in zip(row, columns, strict=True) if c and col]
        verdict = (len(pairs) == len(names) and _heads_form(pairs)) or _stands_out(pairs)
        if verdict is None:
            raise InputError(
                f"{source}: the first row, {shown}, could be column names or data. "
                "Say which with --header or --no-header."
            )
        if verdict:
            logger.info(
                "%s: %s are taken as column names; if not, pass --no-header.", source, shown
            )
        return verdict


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _is_title(row: list[str]) -> bool:
    return _filled(row) < 2 or row[0].startswith("# ")


def _is_unlike_pairs(row: list[str], below: list[list[str]]) -> bool:
    """Whether a word stands above numbers, or short names above longer texts."""
    if row[0].strip(".").isalpha() and all(is_number(other[0]) for other in below):
        return True
    if all(map(str.isidentifier, row)) and all(" " in "".join(other) for other in below):
        return True
    return all(map(is_name, row)) and not any(all(map(is_name, other)) for other in below)


def _heads_form(pairs: list[tuple[str, list[str]]]) -> bool:
    """Whether a question stands above its answers, which are numbers or a few short choices.

    Beside a name such as `Timestamp`, it need not end as a question does.
    """
    named = any(plain_role(cell) for cell, _ in pairs)
    return any(
        (named or cell.endswith(("?", "\uff1f", ":")))
        and 2 * len(set(column)) <= len(column)
        and 2 * sum(is_name(answer) or is_number(answer) for answer in column) > len(column)
        for cell, column in pairs
        if not is_name(cell)
    )


def _stands_out(pairs: list[tuple[str, list[str]]]) -> bool | None:
    """Whether cells differ from the columns below them as names do; `None` if it is doubtful."""
    cells = [cell for cell, _ in pairs]
    if any(sum(map(is_number, column)) > 0.9 * len(column) for _, column in pairs):
        return all(map(is_name, cells)) or None
    if len(cells) < 2 or not all(map(is_name, cells)):
        return False
    if any(map(role_of, cells)) or all(map(language_of, cells)):
        return True
    if len({cell[0].isupper() for cell in cells}) > 1:  # People write all names in one style.
        return False
    shorter = any(2 * len(cell) < median(map(len, column)) for cell, column in pairs)
    words = [(cell, column) for cell, column in pairs if all(map(is_name, column))]
    recased = any(cell.istitle() and not any(map(str.istitle, column)) for cell, column in words)
    stranger = recased or any(min(Counter(column).values()) > 1 for _, column in pairs)
    return shorter if shorter == stranger else None  # It takes both signs to be sure.
