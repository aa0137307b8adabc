"""Which columns of a table hold the text, and which the label."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from newtoncg.data.labels import label_key
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, USUAL_LABELS, Role, is_number, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import Row, Table, as_text, find_position
from newtoncg.errors import InputError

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
        codes = self.mostly(_IDENTIFIER.fullmatch)
        return len(self.distinct) if codes else sum(map(len, self.distinct))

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


class Columns:
    """Chooses columns by flag, then by name, then by content, and asks where those leave doubt."""

    def __init__(self, table: Table, sample: Sequence[Row], options: ReadOptions) -> None:
        self.source, self.options = table.source, options
        width = len(table.names)
        rows = [row for _, row in sample if len(row) == width] or [row for _, row in sample]
        rows = [row for row in rows if row != table.names]
        self.all = [
            Column(i, name, [text for row in rows if (text := as_text(row[i]).strip())], len(rows))
            for i, name in enumerate(table.names)
        ]

    def label(self, known_labels: Sequence[str] = ()) -> Column:
        """Return the label column."""
        if self.options.label_column:
            return self._asked("--label-column", self.options.label_column)
        texts = [self._asked("--text-column", wanted) for wanted in self.options.text_column]
        free = [column for column in self.all if column not in texts]
        known = {label_key(label) for label in known_labels}
        found = _named_labels(free)
        if known and not any(column.share_in(known) for column in found):
            found = [column for column in free if column.share_in(known) > 0.5] or found
        found = found or self._labels_by_content(free, text_given=bool(texts))
        if known:
            found = _best(found, lambda column: column.share_in(known))
        if len(found) != 1:
            listing = " and ".join(map(str, found))
            problem = f"columns {listing} could each be" if found else "no column looks like"
            self._refuse(f"{problem} the label", "--label-column")
        return found[0]

    def text(self, label: Column | None = None) -> list[Column]:
        """Return the columns whose cells, joined, make the text."""
        if self.options.text_column:
            asked = [self._asked("--text-column", wanted) for wanted in self.options.text_column]
            if label in asked:
                self._refuse(f"column {label} cannot be both label and text", "--text-column")
            return asked
        free = [column for column in self.all if column is not label]
        main = free[0] if len(free) == len(self.all) == 1 else self._main_text(free)
        if main is None:
            self._refuse("no column looks like the text", "--text-column")
        prose = [c for c in free if c is main or (c.is_prose and c.role not in LABEL_ROLES)]
        if not any(column.name for column in self.all):
            return prose
        titles = [column for column in free if column.role is Role.TITLE and column.is_prose]
        bodies = _bodies([column for column in free if column not in titles], prose, main)
        if len(bodies) > 1:
            listing = " and ".join(map(str, bodies))
            self._refuse(f"columns {listing} could each be the text", "--text-column (repeatable)")
        return titles + bodies

    def _labels_by_content(self, columns: list[Column], text_given: bool) -> list[Column]:
        """Return the columns that best pass for classes: not ids, dates or measurements."""
        main = None if text_given else self._main_text(columns)
        possible = [c for c in columns if c is not main and c.could_be_label]
        if repeating := [column for column in possible if column.repeats]:
            return _best(
                repeating,
                lambda c: (not c.is_prose, len(c.distinct) > 1, not c.mostly(_FRACTION.fullmatch)),
            )
        # There are too few rows for most classes to come twice.
        short = [c for c in possible if (c.rows < 30 or c.variety < 1) and not c.is_prose]
        words = short and all(c.bulk and not c.share_in(USUAL_LABELS) for c in short)
        if words and main and not (main.role or main.is_prose or " " in "".join(main.distinct)):
            return [main, *short]  # Single words on both sides.
        return _best(short, lambda c: (c.share_in(USUAL_LABELS), not c.is_counter))

    @staticmethod
    def _main_text(columns: list[Column]) -> Column | None:
        plain = [column for column in columns if column.name.casefold() == "text"]
        worded = [c for c in columns if c.bulk and c.share_in(USUAL_LABELS) < 0.9]
        pool = plain or [column for column in worded if column.role not in LABEL_ROLES]
        return max(pool, key=lambda c: (len(c.distinct) > 1, c.bulk * c.variety**0.5), default=None)

    def _asked(self, flag: str, wanted: str) -> Column:
        found = find_position(wanted, [column.name for column in self.all])
        if len(found) != 1:
            self._refuse(f"there is {'more than one' if found else 'no'} column {wanted!r}", flag)
        return self.all[found[0]]

    def _refuse(self, problem: str, flag: str) -> NoReturn:
        listing = [
            f"  {column}: {', '.join(repr(value[:30]) for value in column.distinct[:3]) or 'empty'}"
            for column in self.all[:50]
        ]
        advice = f"Choose with {flag}, by name or position. The columns are:"
        raise InputError("\n".join([f"{self.source}: {problem}. {advice}", *listing]))


def _named_labels(columns: list[Column]) -> list[Column]:
    """Return the columns with the names that most plainly say "label"."""
    if plain := [column for column in columns if column.role is Role.LABEL]:
        return plain
    named = [column for column in columns if column.role is Role.CATEGORY and column.values]
    return [column for column in named if column.name.lower() != "target" or not column.is_prose]


def _bodies(columns: list[Column], prose: list[Column], main: Column) -> list[Column]:
    """Return the candidates for the body of the text, in a table with a header."""
    if main.name.casefold() == "text":
        return [column for column in columns if column.name.casefold() == "text"]
    named = [c for c in columns if c.role is Role.TEXT and (c in prose or c.bulk > main.bulk / 4)]
    if not named:
        return [column for column in columns if column in prose]
    return named if main in named or main not in columns else [*named, main]


def _best(
    columns: list[Column], score: Callable[[Column], float | tuple[float, ...]]
) -> list[Column]:
    scores = [score(column) for column in columns]
    return [c for c, value in zip(columns, scores, strict=True) if value == max(scores)]
