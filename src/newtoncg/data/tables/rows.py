"""What every format's reader gives."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

T = TypeVar("T")

SAMPLE = 1000  # Guesses rest on this many rows, so that the rest can be streamed.

Row = tuple[int, list[Any]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class Grid:
    """Rows as a format holds them: titles, header and empty rows included."""

    rows: Iterator[Row]
    layout: dict[str, object]  # how it was read, keyed by the options that would say so
    names: list[str] | None = None  # where the format itself names the columns
    unit: str = "line"


@dataclass(frozen=True)
class Table:
    """Data rows under their column names, which are empty where the file gives none.

    Each row has a cell for every column, and more where an unquoted delimiter split a field.
    """

    source: str
    names: list[str]
    rows: Iterator[Row]
    layout: dict[str, object] = field(default_factory=dict)
    unit: str = "line"

    def place(self, line: int) -> str:
        """Return the start of a message about one row."""
        return f"{self.source}, {self.unit} {line}"

    def repeats_header(self, cells: list[Any], columns: list[int]) -> bool:
        """Whether a row holds these columns' names again, as where two files were joined."""
        return all(
            self.names[i] and as_text(cells[i]).strip("\ufeff ").lower() == self.names[i].lower()
            for i in columns
        )

    def rejoin(self, cells: list[Any], column: int) -> list[Any]:
        """Return a row that is too long, with the surplus put back into `column`."""
        end = column + 1 + len(cells) - len(self.names)
        glue = str(self.layout.get("delimiter", ","))
        return [*cells[:column], glue.join(map(as_text, cells[column:end])), *cells[end:]]


def peek(items: Iterator[T], count: int = SAMPLE) -> tuple[list[T], Iterator[T]]:
    """Return the first items, and an iterator that still gives them all."""
    head = list(islice(items, count))
    return head, chain(head, items)


def spanning_sample(rows: list[Row]) -> list[Row]:
    """Return rows from all over a file, because many are grouped by label or sorted by length."""
    return rows[:: len(rows) // (2 * SAMPLE) + 1]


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


def is_blank(cells: list[Any]) -> bool:
    """Whether a row holds nothing but separators and spaces."""
    return not any(map(str.strip, map(as_text, cells)))


def find_position(wanted: str, names: list[str]) -> list[int]:
    """Return the indices that a flag's value may mean: a name in any case, or a position from 1.

    Digits are a position first, because pandas names unnamed columns 0, 1, ...
    """
    if wanted in map(str, range(1, len(names) + 1)):
        return [int(wanted) - 1]
    folded = wanted.strip().casefold()
    return [i for i, name in enumerate(names) if name == wanted] or [
        i for i, name in enumerate(names) if name.strip().casefold() == folded
    ]
