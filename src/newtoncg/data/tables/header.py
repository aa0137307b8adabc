"""From a format's raw rows to a table: titles left out, names above, rows of one width below."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, islice
from statistics import mode

from newtoncg.data import names
from newtoncg.data.limits import check_columns
from newtoncg.data.names import Role, is_name, is_number, plain_role
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank, peek
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_REACH = 20  # rows in which a header is looked for
_MANY = 30
_NUMBERED = re.compile(r"(v|x|c|f|col|column|field|var|unnamed:)[ _]?\d+", re.IGNORECASE)
_NO_NAMES = {"na", "n/a", "nan", "inf", "none", "null", *map(str.lower, names.SPREADSHEET_ERRORS)}


class FirstRows:
    """The first rows of a table, with what their columns usually hold."""

    def __init__(self, rows: list[list[str]], options: ReadOptions, labels: Collection[str]):
        self.rows = rows = [[cell.strip() for cell in row[:200]] for row in rows]
        self.options, self.labels = options, {*labels, *names.USUAL_LABELS, *_NO_NAMES}
        self.top = rows[: _REACH if options.skip_rows is None else 1]
        # Distinct rows only, or a repeated header would look like data.
        distinct = {tuple(cell.casefold() for cell in row) for row in rows}
        self.counts = Counter(item for row in distinct for item in enumerate(row) if item[1])
        self.is_list = 2 * sum(not _is_title(row) for row in rows) <= sum(map(any, rows))

    def find_start(self, source: str) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header."""
        header = self.options.header
        if header is not False and (named := self.named_header()) is not None:
            return named, True
        gap = next((i for i, row in enumerate(self.top) if not any(row)), 0)
        notes = all(is_name(row[0]) and not self._is_data(row) for row in self.top[:gap])
        gap *= notes and 2 * gap < len(self.rows) and _are_wordy(filter(any, self.rows[gap:]))
        rows = enumerate([] if self.is_list else self.top[gap:], gap)  # Titles look like a list.
        start = next((i for i, row in rows if not _is_title(row) or self._is_data(row)), 0)
        header = self._stands_out(start, source) if header is None else header
        # A lone cell right above the data may be a text that lacks its label.
        return start if header or self._is_set_apart(start) else 0, header

    def named_header(self) -> int | None:
        """Return the row with the most familiar names. The plainer, the more may stand above it."""
        found = {i: score for i, row in enumerate(self.top) if (score := self._score(row)) > 2}
        for index in list(found):
            above = [r for r in self.top[:index] if (any(r) if self.is_list else not _is_title(r))]
            notes = not self.is_list and not _are_wordy(above) and _are_wordy(self.rows[index:])
            if notes or (self._is_set_apart(index) and index < (5 if self.is_list else _REACH)):
                above = list(filter(self._is_data, above))
            if found[index] < (len(above) + 1) // 2 + 3:
                del found[index]
        return max(found, key=found.__getitem__, default=None)

    def _score(self, row: list[str]) -> int:
        """Score a row's names: 2 for a text, a label, a side or a language, and 1 for another."""
        times = {cell: self.counts[i, cell.casefold()] for i, cell in enumerate(row) if cell}
        fresh = [c for c in times if times[c] == 1 and c.casefold() not in self.labels]
        expected = row if row is self.rows[0] else fresh  # A name may come again as a word.
        if self.options.column_names.intersection(map(str.casefold, expected)):
            return _REACH
        if len(times) < 2 - self.is_list or any(map(is_number, row)):
            return 0
        scores: dict[str, int] = {}
        for cell in times:
            worded = self.is_list and cell[0].isupper() and names.role_of(cell) is Role.TEXT
            role = Role.TEXT if worded else plain_role(cell)  # as in `Customer comment`
            kind = (" " not in cell and names.side_of(cell)) or names.language_of(cell)
            if cell in fresh and role and is_name(cell) and not kind:
                plain = role is Role.LABEL or (role is Role.TEXT and " " not in "".join(row))
                scores[cell] = 3 if plain else 1 if role in (Role.DETAIL, Role.OTHER) else 2
            elif kind and times[cell] < 4 and not re.fullmatch("[A-Z][a-z]", cell):
                scores[kind] = 2  # A word list may hold `English`, and `Hi` is not Hindi.
        score = 3 if len(times) == 1 and 2 in scores.values() else sum(scores.values())
        return score + 3 * self.options.trained_on.text_among(expected)

    def _is_data(self, row: list[str]) -> bool:
        """Whether a cell is a label that we know, or comes again further down its column."""
        cells = [cell.casefold() for cell in row]
        return any(c in self.labels or self.counts[i, c] > 1 for i, c in enumerate(cells))

    def _is_set_apart(self, index: int) -> bool:
        """Whether an empty row or a comment stands right above a row."""
        return index > 0 and (not any(above := self.rows[index - 1]) or above[0][:1] == "#")

    def _stands_out(self, index: int, source: str) -> bool:
        """Judge a row without familiar names by the columns of numbers or classes below it."""
        row, below = self.rows[index], [r for r in self.rows[index + 1 :] if any(r)]
        cells = [cell for cell in row if cell]
        if all(map(_NUMBERED.fullmatch, cells)) or cells == [*map(str, range(max(len(cells), 2)))]:
            return True
        if self.is_list or row in below or self._is_data(row):
            return False
        columns = {c: [r[i] for r in below if r[i:] and r[i]] for i, c in enumerate(row) if c}
        numbers = [c for c, its in columns.items() if sum(map(is_number, its)) > 0.9 * len(its)]
        classes = [c for c, its in columns.items() if len(set(its)) < 0.75 * len(its)]
        closed = [cell for cell in numbers + classes if not _are_wordy(zip(columns[cell]))]
        known = any(map(names.role_of if all(map(is_name, cells)) else plain_role, cells))
        if any(map(is_number, cells)):  # A title may have a date, if it alone is set apart.
            sure = known = False
            doubt = self.rows[index + 2 :] == below != self.rows[index + 1 :]
        elif all(map(is_name, cells)):  # It takes two signs: shorter than texts, and no rare class.
            odd = _are_wordy(below) and len({cell[0].isupper() for cell in cells}) == 1
            sure = any(numbers or (odd and 1 not in Counter(columns[c]).values()) for c in closed)
            doubt = bool(closed) or (odd and " " not in "".join(cells))
            # Single words, as in `mr,ref`, above many rows that all have a sentence
            sure |= not closed and len(below) >= _MANY and all(_are_wordy([r]) for r in below)
            if odd and not doubt:
                logger.warning("%s: %s is read as data; for names, pass --header.", source, cells)
        else:  # A form's questions stand above its answers.
            sure = any(cell.endswith(("?", "\uff1f", ":")) for cell in closed)
            doubt = any(c in numbers or not is_name(c) or plain_role(c) for c in closed)
            doubt &= all(columns.values())  # Otherwise a delimiter in its text has shifted it.
        if doubt and not (sure or known):
            raise InputError(
                f"{source}: the first row, {str(cells)[:200]}, could be column names or data. Say "
                "which with --header or --no-header, or leave a title out with --skip-rows."
            )
        return doubt


def _is_title(row: list[str]) -> bool:
    return sum(map(bool, row)) < 2 or row[0].startswith("# ")


def _are_wordy(rows: Iterable[Sequence[str]]) -> bool:
    """Whether two rows in three have a cell that is too long for a name."""
    wordy = [not all(is_name(cell) or is_number(cell) for cell in row) for row in rows]
    return 3 * sum(wordy) >= 2 * len(wordy) > 0


def shape_table(raw: Table, options: ReadOptions, labels: Collection[str]) -> Table:
    """Find the header of a table that has no names yet, and fit every row to the columns."""
    head, rows = peek(dropwhile(lambda row: is_blank(row[1]), raw.rows))
    if not head:
        return raw
    texts, delimiter = [list(map(as_text, cells)) for _, cells in head], raw.layout.get("delimiter")
    start, has_header = FirstRows(texts, options, labels).find_start(raw.source)
    if start:
        place = raw.place(head[start][0])
        logger.warning("%s starts the table; what is above is left out (see --skip-rows).", place)
    body = [row for row in texts[start + has_header :] if not is_blank(row)]
    columns = _name_columns([cell.strip() for cell in texts[start] if has_header], body, delimiter)
    data = _fit(islice(rows, start + has_header, None), len(columns), delimiter)
    layout = {**raw.layout, "skip_rows": head[start][0] - 1, "header": has_header}
    check_columns(raw.source, len(columns))
    return replace(raw, names=columns, rows=data, layout=layout)


def _name_columns(header: list[str], body: list[list[str]], delimiter: str | None) -> list[str]:
    """Return a name for each column. Unnamed, mostly empty ones at the right only hold spills."""
    longer = all(len(row) == len(header) + 1 and row[-1][:1].strip() for row in body)
    if header and longer and len({row[0] for row in body if row[0].isdigit()}) == len(body) > 2:
        header = ["", *header]  # R writes no name above the rows' numbers.
    widths = Counter(map(len, body))
    if delimiter is None or header:
        width = max([len(header), *(() if delimiter else widths)])
    elif 2 * widths.pop(1, 0) >= len(body):
        width = 1
    else:  # Delimiters in unquoted prose add to a row's fields.
        mended = mode(len(_mend_prose(row, "")) for row in body) if delimiter != "\t" else 1
        common = {mended, *(w for w, count in widths.items() if count >= len(body) / 5)}
        width = min(common - {1} or widths)
    columns = [*header, *[""] * (width - len(header))]
    used = Counter(i for row in body for i, cell in enumerate(row) if cell.strip())
    while (last := len(columns) - 1) > 0 and not columns[last]:
        beyond_gap = used[last] and not used[last - 1] and not columns[last - 1]  # side notes
        if used[last] > len(body) / 4 or beyond_gap:
            break
        columns.pop()
    return columns


def _fit(rows: Iterator[Row], width: int, delimiter: str | None) -> Iterator[Row]:
    """Drop empty rows, except where they are the empty texts of a single column."""
    empty: list[Row] = []
    for line, cells in rows:
        # A lone cell in a text file is `""`, which was written on purpose.
        if is_blank(cells) and not (delimiter and width == len(cells) == 1):
            empty += [(line, [""])] * (width == 1)
            continue
        while len(cells) > width and is_blank(cells[-1:]):
            cells.pop()
        if delimiter and len(cells) > width == len(mended := _mend_prose(cells, delimiter)):
            cells = mended
        yield from empty
        empty.clear()
        yield line, cells + [""] * (width - len(cells))


def _mend_prose(cells: list[str], delimiter: str) -> list[str]:
    """Undo the splits at delimiters that a space follows, as it does in a sentence."""
    return "\0".join(cells).replace("\0 ", f"{delimiter} ").split("\0")
