"""Finding where the data starts, below titles and column names.

The header is the row with the most familiar names; the plainer they are, the more may stand above
it. Without such a row, it is the first one below the titles, if that does not fit its columns.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from newtoncg.data import names
from newtoncg.data.languages import is_heading, language_of, side_of
from newtoncg.data.names import TEXT_ROLES, Role, is_name, is_number, plain_role, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

# How familiar a row's names are. Fewer rows of data than this may stand above it.
_USUAL, _SURE, _TEXT_AND_LABEL, _ASKED = 1, 4, 5, 20
_COLUMNS = 200  # enough to recognise a header


class FirstRows:
    """The first rows of a table, with what their columns usually hold."""

    def __init__(self, rows: list[list[str]], options: ReadOptions, labels: Collection[str]):
        self.rows = rows = [[cell.strip() for cell in row[:_COLUMNS]] for row in rows]
        self.options, self.labels = options, {*labels, *names.USUAL_VALUES}
        self.top = rows[: _ASKED if options.skip_rows is None else 1]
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
        start = 0 if self.is_list else self._below_titles()
        if header is None:
            header = self._stands_out(start, source)
        # A lone cell right above the data may be a text that lacks its label.
        return start if header or self._is_set_apart(start) else 0, header

    def named_header(self) -> int | None:
        """Return the index of the row above the data that has the most familiar column names."""
        found = []
        for index, row in enumerate(self.top):
            rank = self._familiarity(index)
            above = [r for r in self.top[:index] if (any(r) if self.is_list else not _is_title(r))]
            noted = self._is_set_apart(index) and not (self.is_list and index > 4)
            if noted or rank == _TEXT_AND_LABEL:
                above = [r for r in above if not self.is_list and self._is_data(r)]
            if rank > len(above):
                found.append((rank, _filled(row), -index))
        return -max(found)[2] if found else None

    def _familiarity(self, index: int) -> int:
        """A cell that comes again in its column is no name, but a word list may hold `English`."""
        row = self.rows[index]
        times = {cell: self.counts[i, cell.casefold()] for i, cell in enumerate(row) if cell}
        fresh = [cell for cell in times if times[cell] == 1]
        if self.options.column_names.intersection(map(str.casefold, fresh if index else row)):
            return _ASKED
        roles = {cell.casefold(): role for cell in fresh if (role := plain_role(cell))}
        has_text = not {*TEXT_ROLES}.isdisjoint(roles.values())
        if has_text and {Role.LABEL, Role.CATEGORY}.intersection(roles.values()):
            return _TEXT_AND_LABEL
        trained = self.options.trained_on.text_among(fresh if index else row)
        known = {c.casefold() for c in times if times[c] < 4 and is_heading(c)} - self.labels
        if len(times) < 2:  # `hi` and `NO` are languages; `Hi` and `No` are not.
            heading = any(known and not (len(c) == 2 and c.istitle()) for c in times)
            worded = any(c[0].isupper() and is_name(c) and role_of(c) in TEXT_ROLES for c in fresh)
            return self.is_list and (trained or has_text or heading or worded)
        sided = any(len({*map(kind, known)} - {None}) > 1 for kind in (language_of, side_of))
        if trained or (sided and all(map(is_name, row))):
            return _SURE
        words, data = all(" " not in cell for cell in row), self._is_data(row)
        above_prose = any(
            role_of(name) in TEXT_ROLES and cell.count(" ") > 1
            for other in self.rows[index + 1 : index + 6]
            for name, cell in zip(row, other, strict=False)
        )
        plain = "text" in roles or (Role.LABEL in roles.values() and not data)
        usual = len(roles if data else {*roles, *known}) > 1 or plain or (words and above_prose)
        return _USUAL * (usual and not any(map(is_number, row)))

    def _is_data(self, row: list[str]) -> bool:
        """Whether a cell is a label that we know, or comes again further down its column."""
        cells = [cell.casefold() for cell in row]
        return any(c in self.labels or self.counts[i, c] > 1 for i, c in enumerate(cells))

    def _is_set_apart(self, index: int) -> bool:
        """Whether an empty row or a comment stands right above a row."""
        above = self.rows[index - 1]
        return index > 0 and (not any(above) or above[0].startswith("#"))

    def _below_titles(self) -> int:
        """Pass over lone cells, comments, and short notes that an empty row sets apart."""
        gap = next((i for i, row in enumerate(self.top) if not any(row)), 0)
        notes = all(is_name(row[0]) and not self._is_data(row) for row in self.top[:gap])
        start = gap if notes and 2 * gap < len(self.rows) and _are_wordy(self.rows[gap:]) else 0
        rest = enumerate(self.top[start:], start)
        return next((i for i, row in rest if not _is_title(row) or self._is_data(row)), 0)

    def _stands_out(self, index: int, source: str) -> bool:
        """Judge a row without familiar names by the columns of numbers or classes below it."""
        row, below = self.rows[index], [r for r in self.rows[index + 1 :] if any(r)]
        cells = [cell for cell in row if cell]
        if names.is_machine_made(cells):
            return True
        if self.is_list or row in below or self._is_data(row) or any(map(is_number, cells)):
            return False
        columns = {c: [r[i] for r in below if r[i:] and r[i]] for i, c in enumerate(row) if c}
        numbers = [c for c, its in columns.items() if sum(map(is_number, its)) > 0.9 * len(its)]
        classes = [c for c, its in columns.items() if len(set(its)) < 0.75 * len(its)]
        closed, known = numbers + classes, any(map(plain_role, cells))
        if all(map(is_name, cells)):
            alone = any(min(Counter(columns[cell]).values()) > 1 for cell in classes)
            styled = len({cell[0].isupper() for cell in cells}) == 1 and _are_wordy(below)
            header = numbers or (closed and any(map(role_of, cells))) or (alone and styled)
            doubt = closed or (_are_wordy(below) and all(map(str.isidentifier, cells)))
        else:  # A form's questions stand above its answers.
            doubt = [c for c in closed if not is_name(c) and not _are_wordy(zip(columns[c]))]
            header = any(known or cell.endswith(("?", "\uff1f", ":")) for cell in doubt)
            header = header or any(plain_role(cell) in names.LABEL_ROLES for cell in closed)
            doubt = doubt or numbers
        shown = [cell[:40] for cell in cells[:10]]
        if header:
            logger.info("%s: %s are taken as the header; if not, pass --no-header.", source, shown)
        elif doubt:
            raise InputError(
                f"{source}: the first row, {shown}, could be column names or data. "
                "Say which with --header or --no-header."
            )
        return bool(header)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _is_title(row: list[str]) -> bool:
    return _filled(row) < 2 or row[0].startswith("# ")


def _are_wordy(rows: Iterable[Sequence[str]]) -> bool:
    """Whether two rows in three have a cell that is too long for a name."""
    wordy = [not all(is_name(c) or is_number(c) for c in row) for row in rows if any(row)]
    return 3 * sum(wordy) >= 2 * len(wordy) > 0
