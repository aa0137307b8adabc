"""What one column of a table holds: a kind, told by its cells, and a role, told by its name."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from newtoncg.data.names import Role, is_number, role_of
from newtoncg.data.schema.labels import label_key
from newtoncg.data.tables.rows import as_text

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d+([ T].{,25})?"
    rf"|(\w+,? )?(\d+[ -]{_MONTH}|{_MONTH} \d+)[-, ]+\d\d[-+\w: ]{{,22}}",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"https?://\S+|[\w.+-]+@[\w.-]+|(?=\D*\d)[-\w./#]+", re.ASCII)
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_UNSPACED_WORD = re.compile("[\u0e00-\u0eff\u3040-\u9fff]{2}")  # Thai, Lao, Japanese, Chinese


class Kind(Enum):
    """What most of a column's cells are. Any kind may also repeat, as classes do."""

    EMPTY = auto()
    DATE = auto()
    FRACTION = auto()
    NUMBER = auto()
    CODE = auto()  # ids, links and addresses
    PROSE = auto()  # three words or more, which differ from row to row
    WORDS = auto()  # any other text


_FORMS: dict[Kind, Callable[[str], object]] = {
    Kind.DATE: _DATE.fullmatch,
    Kind.FRACTION: _FRACTION.fullmatch,
    Kind.NUMBER: is_number,
    Kind.CODE: _IDENTIFIER.fullmatch,
}


@dataclass(frozen=True, eq=False)
class Column:
    """A column, described by a sample of its cells, which are as the format gave them."""

    index: int
    name: str
    cells: list[Any]

    @cached_property
    def role(self) -> Role | None:
        return role_of(self.name)

    @cached_property
    def kind(self) -> Kind:
        for kind, fits in _FORMS.items():
            if self.mostly(fits):
                return kind
        wordy = self.mostly(lambda v: len(v.split()) + len(_UNSPACED_WORD.findall(v)) > 2)
        if wordy and self.variety > 0.5:
            return Kind.PROSE
        return Kind.WORDS if self.values else Kind.EMPTY

    @cached_property
    def values(self) -> list[str]:
        """The cells that are not empty, as text."""
        return [value for cell in self.cells if (value := as_text(cell).strip())]

    @cached_property
    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self.values))

    @property
    def variety(self) -> float:
        """1 if no cell comes twice; near 0 for classes."""
        return len(self.distinct) / max(len(self.values), 1)

    @property
    def repeats(self) -> bool:
        """Whether values come again as classes do. In a few rows, one repeat is enough."""
        return self.variety < (1 if len(self.cells) < 30 else 0.8)

    @property
    def has_classes(self) -> bool:
        plain = self.kind not in (Kind.PROSE, Kind.DATE, Kind.FRACTION)
        return plain and self.repeats and len(self.distinct) > 1

    @property
    def is_prose(self) -> bool:
        return self.kind is Kind.PROSE and self.role is not Role.OTHER

    @property
    def is_key(self) -> bool:
        """Whether it numbers or dates its rows. Above words, `id` and `no` are languages."""
        coded = self.kind not in (Kind.PROSE, Kind.WORDS, Kind.EMPTY)
        return self.is_counter or (self.role is Role.OTHER and coded)

    @cached_property
    def bulk(self) -> int:
        """How much different wording the column holds; the text has the most."""
        if self.role is Role.OTHER or self.kind not in (Kind.CODE, Kind.PROSE, Kind.WORDS):
            return 0
        return len(self.distinct) if self.kind is Kind.CODE else sum(map(len, self.distinct))

    @property
    def is_counter(self) -> bool:
        """Whether the cells number the rows."""
        numbers = list(map(str, range(len(self.values) + 1)))
        return len(self.values) > 2 and self.values in (numbers[:-1], numbers[1:])

    def mostly(self, test: Callable[[str], object]) -> bool:
        some = self.values[:: len(self.values) // 100 + 1]
        return 2 * sum(bool(test(value[:200])) for value in some) > len(some)

    def share_in(self, keys: Collection[str]) -> float:
        found = {value for value in self.distinct if label_key(value[:200]) in keys}
        return sum(value in found for value in self.values) / max(len(self.values), 1)

    def __str__(self) -> str:
        return f"{self.index + 1} {self.name!r}" if self.name else str(self.index + 1)
