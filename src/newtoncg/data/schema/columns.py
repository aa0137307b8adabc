"""What one column of a table seems to hold, judged by its name and a sample of its cells."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from newtoncg.data.names import TEXT_ROLES, Role, is_number, role_of
from newtoncg.data.schema.labels import label_key

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d+([ T].{,25})?"
    rf"|(\w+,? )?(\d+[ -]{_MONTH}|{_MONTH} \d+)[-, ]+\d\d[-+\w: ]{{,22}}",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"https?://\S+|[\w.+-]+@[\w.-]+|(?=\D*\d)[-\w./#]+", re.ASCII)
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_UNSPACED_WORD = re.compile("[\u0e00-\u0eff\u3040-\u9fff]{2}")  # Thai, Lao, Japanese, Chinese


@dataclass(frozen=True, eq=False)
class Column:
    """A column, described by a sample of its cells."""

    index: int
    name: str
    values: list[str]  # the cells that are not empty
    rows: int

    @cached_property
    def role(self) -> Role | None:
        return role_of(self.name)

    @cached_property
    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self.values))

    @property
    def variety(self) -> float:
        """1 if no cell comes twice; near 0 for classes."""
        return len(self.distinct) / max(len(self.values), 1)

    @cached_property
    def bulk(self) -> int:
        """How much different wording the column holds; the text has the most."""
        if self.role is Role.OTHER or self.mostly(is_number) or self.mostly(_DATE.fullmatch):
            return 0
        return len(self.distinct) if self.is_coded else sum(map(len, self.distinct))

    @cached_property
    def is_coded(self) -> bool:
        """Whether the cells are mostly numbers, ids or addresses."""
        return self.mostly(_IDENTIFIER.fullmatch)

    @cached_property
    def is_prose(self) -> bool:
        """Whether the cells are mostly phrases that differ from row to row."""
        wordy = self.mostly(lambda v: len(v.split()) + len(_UNSPACED_WORD.findall(v)) > 2)
        return self.bulk > 0 and self.variety > 0.5 and wordy

    @property
    def could_be_label(self) -> bool:
        filled = 2 * len(self.values) >= max(self.rows, 1)
        other_role = self.role is Role.OTHER or (self.role in TEXT_ROLES and self.variety > 0.5)
        return filled and not other_role and not self.mostly(_DATE.fullmatch)

    @property
    def repeats(self) -> bool:
        """Whether values come again as classes do. In a few rows, one repeat is enough."""
        return self.variety < (1 if self.rows < 30 else 0.8)

    @property
    def is_measure(self) -> bool:
        return self.mostly(_FRACTION.fullmatch)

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
