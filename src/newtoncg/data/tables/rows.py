"""What every format's reader gives."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

from newtoncg.data.limits import MAX_FIELD, field_too_long
from newtoncg.data.names import SPREADSHEET_ERRORS
from newtoncg.data.text.cleaning import clean_text
from newtoncg.errors import InputError

T = TypeVar("T")

SAMPLE = 1000  # Guesses rest on this many rows, so that the rest can be streamed.

Row = tuple[int, list[Any]]  # the line on which it starts, and its cells

_RULE = re.compile("(?=[-:]*---)[-:]+")  # under a Markdown table's header


@dataclass(frozen=True)
class Table:
    """Rows under their column names, which are empty strings where the file gives none.

    Each row has a cell for every column, and more where an unquoted delimiter split a field. A
    format that does not name its columns leaves `names` empty, for `shape_table` to find them.
    """

    source: str
    names: list[str]
    rows: Iterator[Row]
    layout: dict[str, Any]  # how it was read, keyed by the options that would say so
    unit: str = "line"
    text_column: int | None = None  # where a list of texts was spread over rows
    own_names: bool = True  # False if the format marks the labels, and the names are made up
    rejected: dict[int, str] = field(default_factory=dict)  # why, for rows read so far, by line

    def place(self, line: int) -> str:
        """Return the start of a message about one row."""
        return f"{self.source}, {self.unit} {line}"

    def text(self, line: int, cells: list[Any], columns: list[int]) -> str:
        """Return these columns of a row as one clean text."""
        parts = [cell_text(cells[column]) for column in columns]
        if max(map(len, parts)) > MAX_FIELD:
            raise field_too_long(self.place(line))
        return " ".join(filter(None, parts))

    def fault(self, row: Row, columns: list[int]) -> str | None:
        """Return why a row is not data, judging by these columns."""
        line, cells = row
        if len(cells) > len(self.names):
            return f"{len(cells)} fields, not {len(self.names)}"
        if line in self.rejected or not columns:
            return self.rejected.get(line)
        values = [as_text(cells[column]).strip("\ufeff ") for column in columns]
        if all(values) and [*map(str.lower, values)] == [self.names[i].lower() for i in columns]:
            return "the header again"
        if errors := SPREADSHEET_ERRORS.intersection(values):
            return f"the spreadsheet error {min(errors)}"
        return "a ruled line" if _RULE.fullmatch("".join(values)) else None

    def rejoin(self, cells: list[Any], column: int) -> list[Any]:
        """Return a row that is too long, with the surplus put back into `column`."""
        end = column + 1 + len(cells) - len(self.names)
        glue = self.layout.get("delimiter", ",")
        return [*cells[:column], glue.join(map(as_text, cells[column:end])), *cells[end:]]


def peek(items: Iterator[T], count: int = SAMPLE) -> tuple[list[T], Iterator[T]]:
    """Return the first items, and an iterator that still gives them all."""
    head = list(islice(items, count))
    return head, chain(head, items)


def as_text(cell: object) -> str:
    """Return a cell as it would be typed: nothing for null and NaN, a list as its words."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list):
        return " ".join(map(as_text, cell))
    if isinstance(cell, bool | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell)


def cell_text(cell: object) -> str:
    return clean_text(as_text(cell))


def is_blank(cells: list[Any]) -> bool:
    """Whether a row holds nothing but separators and spaces."""
    return not any(map(str.strip, map(as_text, cells)))


def is_list_of(value: Any, kind: Any) -> bool:
    """Whether a value is a list that has items, all of this type."""
    return isinstance(value, list) and bool(value) and all(isinstance(i, kind) for i in value)


def is_turns(value: Any) -> bool:
    """Whether a value is a list of messages, in OpenAI's form or ShareGPT's."""
    keys = {str(key).casefold() for key in value[0]} if is_list_of(value, dict) else set()
    return keys >= {"role", "content"} or keys >= {"from", "value"}


def find_position(wanted: str, names: list[str]) -> list[int]:
    """Return the indices that a flag's value may mean: a name in any case, or a position from 1.

    Digits are a position first, because pandas names unnamed columns 0, 1, ... The end of a nested
    name such as `user.name` stands for the whole.
    """
    if wanted in map(str, range(1, len(names) + 1)):
        return [int(wanted) - 1]
    key, folded = wanted.strip().casefold(), [name.strip().casefold() for name in names]
    return (
        [i for i, name in enumerate(names) if name == wanted]
        or [i for i, name in enumerate(folded) if name == key]
        or [i for i, name in enumerate(folded) if name.endswith(f".{key}")]
    )


def choose_sheet(source: str, titles: list[str], wanted: str | None, noun: str) -> int:
    """Return the index of the sheet or list that `--sheet` names, or of the only one."""
    found = list(range(len(titles)))
    if wanted:
        found = [titles.index(wanted)] if wanted in titles else find_position(wanted, titles)
    if len(found) != 1:
        problem = f"has no {noun} {wanted!r}" if wanted else f"has data in several {noun}s"
        listing = ", ".join(f"{i} {title!r}" for i, title in enumerate(titles[:50], 1))
        raise InputError(f"{source} {problem}. Choose one with --sheet: {listing}.")
    return found[0]
