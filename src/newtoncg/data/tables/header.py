"""Finding where the data starts, below titles and column names."""

import logging
from collections import Counter
from collections.abc import Collection
from enum import IntEnum
from statistics import median

from newtoncg.data.languages import language_of
from newtoncg.data.names import (
    SPREADSHEET_ERRORS,
    TEXT_ROLES,
    USUAL_LABELS,
    Role,
    is_machine_made,
    is_name,
    is_number,
    plain_role,
    role_of,
)
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.titles import REACH, filled, is_list, is_set_apart, may_head_list
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_COLUMNS = 200  # enough to recognise one
_MISSING = {"na", "n/a", "nan", "inf", "none", "null", *map(str.casefold, SPREADSHEET_ERRORS)}


class _Names(IntEnum):
    """How familiar a row's cells are as column names."""

    NONE = 0
    SOME = 1
    TEXT_AND_LABEL = 2
    EXPECTED = 3  # named by a flag or by the model


class Top:
    """The first rows of a table, as stripped text, with what their columns usually hold."""

    def __init__(self, rows: list[list[str]], options: ReadOptions, labels: Collection[str]):
        self.rows = rows = [row[:_COLUMNS] for row in rows]
        self.options = options
        self.labels = {*labels, *USUAL_LABELS, *_MISSING}
        # Distinct rows only, or a repeated header would look like data.
        distinct = {tuple(cell.casefold() for cell in row) for row in rows}
        self.counts = Counter(item for row in distinct for item in enumerate(row) if item[1])
        self.is_list = is_list(rows)

    def find_start(self, source: str) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header."""
        options = self.options
        first = next((i for i, row in enumerate(self.rows) if any(row)), 0)
        reach = first + (REACH if options.skip_rows is None else 1)
        if options.header is not False and (named := self.named_header(reach)) is not None:
            return named, True
        below_titles = self._below_titles(first, reach)
        header = options.header
        if header is None:
            header = self._is_unusual_header(below_titles, source)
        if header:
            return below_titles, True
        # A lone cell right above the data may be a text that lacks its label.
        return below_titles if is_set_apart(self.rows, below_titles) else first, False

    def named_header(self, reach: int = REACH) -> int | None:
        """Return the index of the row above the data that has the most familiar column names."""
        best, best_score, data_rows = None, (_Names.NONE, 0), 0
        for index, row in enumerate(self.rows[:reach]):
            names = self._familiarity(index)
            # One row that looks like data may be a note, such as "Version,1". Two are data.
            needed = _Names.TEXT_AND_LABEL if data_rows else _Names.SOME
            if names >= needed and (names, filled(row)) > best_score:
                best, best_score = index, (names, filled(row))
            data_rows += names is _Names.NONE and self._is_data(row)
            if data_rows > 1 or (self.is_list and best is not None):
                break
        return best

    def _familiarity(self, index: int) -> _Names:
        row = self.rows[index]
        # A cell that comes again in its column is no name.
        fresh = [cell for i, cell in enumerate(row) if self.counts[i, cell.casefold()] == 1]
        asked = any(cell.casefold() in self.options.column_names for cell in fresh)
        if asked or (index == 0 and self.options.trained_on.text_among(row)):
            return _Names.EXPECTED
        roles = [role for cell in fresh if (role := plain_role(cell))]
        has_text = any(role in TEXT_ROLES for role in roles)
        has_label = Role.LABEL in roles or Role.CATEGORY in roles
        if self.is_list:
            return _Names.SOME if has_text and may_head_list(self.rows, index) else _Names.NONE
        if has_text and has_label:
            return _Names.TEXT_AND_LABEL
        if filled(row) < 2 or any(map(is_number, row)):
            return _Names.NONE
        single_words = all(is_name(cell) and " " not in cell for cell in row)
        familiar = (
            len(roles) > 1
            or "text" in map(str.lower, fresh)
            or (single_words and self._names_prose(index))
            or (roles and (has_label or single_words) and not self._is_data(row))
        )
        return _Names.SOME if familiar else _Names.NONE

    def _names_prose(self, index: int) -> bool:
        """Whether a word such as `message` stands above sentences, even beside the label `spam`."""
        return any(
            role_of(name) in TEXT_ROLES and cell.count(" ") > 1
            for below in self.rows[index + 1 : index + 6]
            for name, cell in zip(self.rows[index], below, strict=False)
        )

    def _is_data(self, row: list[str]) -> bool:
        """Whether a cell is a label that we know, or comes again further down its column."""
        cells = [cell.casefold() for cell in row]
        return any(c in self.labels or self.counts[i, c] > 1 for i, c in enumerate(cells))

    def _below_titles(self, first: int, reach: int) -> int:
        """Pass over lone cells, comments, and a block of notes that an empty row sets apart."""
        start = first
        for index, row in enumerate(self.rows[: min(reach, len(self.rows)) - 1]):
            if self.is_list or self._is_data(row):
                break
            notes = [r for r in self.rows[start:index] if any(r)]
            if not any(row) and all(is_name(r[0]) for r in notes) and 2 * index < len(self.rows):
                start = index + 1
            elif index == start and (filled(row) < 2 or row[0].startswith("# ")):
                start += 1
        return next((i for i in range(start, len(self.rows)) if any(self.rows[i])), first)

    def _is_unusual_header(self, index: int, source: str) -> bool:
        """Judge a row without familiar names by how it differs from the rows below."""
        row, below = self.rows[index], [r for r in self.rows[index + 1 :] if any(r)]
        names = [cell for cell in row if cell]
        if is_machine_made(names):
            return True
        if not below or row in below or self._is_data(row) or any(map(is_number, names)):
            return False
        if self.is_list:
            return is_name(names[0]) and names[0][0].isupper() and role_of(names[0]) in TEXT_ROLES
        columns = [[r[i] for r in below if i < len(r) and r[i]] for i in range(len(row))]
        pairs = [(c, col) for c, col in zip(row, columns, strict=True) if c and col]
        verdict = (len(pairs) == len(names) and _heads_form(pairs)) or _stands_out(pairs)
        shown = [name[:40] for name in names[:10]]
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
    only_stranger = any(min(Counter(column).values()) > 1 for _, column in pairs)
    if shorter and (recased or only_stranger):
        return True
    return None if shorter or recased or only_stranger else False
