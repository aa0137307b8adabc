"""A table's columns, each with a kind, told by its cells, and a role, told by its name.

To choose among them, a flag comes first, then the name that a model was trained on, then rules for
role and kind. Where those leave several columns or none, the user is asked.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeVar

from newtoncg.data.names import Role, is_dialogue, is_number, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.labels import label_key
from newtoncg.data.tables.rows import SAMPLE, Row, Table, as_text, find_position, is_turns
from newtoncg.errors import InputError

T = TypeVar("T")

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SPELLED_DATE = rf"(\w+,? )?(\d+[ -]{_MONTH}|{_MONTH} \d+)[-, ]+\d\d[-+\w: ]{{,22}}"
_UNSPACED_WORD = re.compile("[\u0e00-\u0eff\u3040-\u9fff]{2}")  # Thai, Lao, Japanese, Chinese
_TURNS = re.compile(r"""\[\s*\{\s*["'](role|from|content)["']""")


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
    Kind.DATE: re.compile(rf"(?i)\d+[-/.]\d+[-/.]\d+([ T].{{,25}})?|{_SPELLED_DATE}").fullmatch,
    Kind.FRACTION: re.compile(r"-?\d*[.,]\d*[1-9]\d*").fullmatch,
    Kind.NUMBER: is_number,
    Kind.CODE: re.compile(r"(?a)https?://\S+|[\w.+-]+@[\w.-]+|(?=\D*\d)[-\w./#]+").fullmatch,
}


class Column:
    """A column, described by a sample of its cells, which are as the format gave them."""

    def __init__(self, index: int, name: str, cells: list[Any]) -> None:
        self.index, self.name, self.cells, self.role = index, name, cells, role_of(name)
        self.values = [value for cell in cells if (value := as_text(cell).strip())]
        self.distinct = list(dict.fromkeys(self.values))
        self.variety = len(self.distinct) / max(len(self.values), 1)  # near 0 for classes
        self.repeats = self.variety < (1 if len(cells) < 30 else 0.8)  # One is enough in few rows.

    @cached_property
    def kind(self) -> Kind:
        wordy = self.mostly(lambda v: len(v.split()) + len(_UNSPACED_WORD.findall(v)) > 2)
        text = Kind.PROSE if wordy and self.variety > 0.5 else Kind.WORDS
        forms = (kind for kind, fits in _FORMS.items() if self.mostly(fits))
        return next(forms, text if self.values else Kind.EMPTY)

    @property
    def has_classes(self) -> bool:
        plain = self.kind not in (Kind.PROSE, Kind.DATE, Kind.FRACTION)
        return plain and self.repeats and len(self.distinct) > 1

    @property
    def is_prose(self) -> bool:
        return self.kind is Kind.PROSE and self.role is not Role.OTHER

    @cached_property
    def has_turns(self) -> bool:
        """Whether its cells are lists of messages, or spell such lists."""
        return any(map(is_turns, self.cells)) or self.mostly(_TURNS.match)

    @property
    def is_key(self) -> bool:
        """Whether it numbers or dates its rows. Above words, `id` and `no` are languages."""
        numbers = list(map(str, range(len(self.values) + 1)))
        counter = len(self.values) > 2 and self.values in (numbers[:-1], numbers[1:])
        coded = self.kind not in (Kind.PROSE, Kind.WORDS, Kind.EMPTY)
        return counter or (self.role is Role.OTHER and coded)

    @cached_property
    def bulk(self) -> int:
        """How much different wording the column holds; the text has the most."""
        if self.role is Role.OTHER or self.kind not in (Kind.CODE, Kind.PROSE, Kind.WORDS):
            return 0
        return len(self.distinct) if self.kind is Kind.CODE else sum(map(len, self.distinct))

    def mostly(self, test: Callable[[str], object]) -> bool:
        some = self.values[:: len(self.values) // 100 + 1]
        return 2 * sum(bool(test(value[:200])) for value in some) > len(some)

    def share_in(self, keys: Collection[str]) -> float:
        found = {value for value in self.distinct if label_key(value[:200]) in keys}
        return sum(value in found for value in self.values) / max(len(self.values), 1)

    def __str__(self) -> str:
        return f"{self.index + 1} {self.name!r}" if self.name else str(self.index + 1)


class Schema:
    """A table's columns, and those that the flags name as `texts`, `pair` and `label`."""

    def __init__(self, table: Table, rows: Sequence[Row], options: ReadOptions) -> None:
        self.source, self.trained_on = table.source, options.trained_on
        # From all over the file, because many are grouped by label or sorted by length.
        sample = [cells for _, cells in rows[:: len(rows) // (2 * SAMPLE) + 1]]
        sample = [cells for cells in sample if len(cells) == len(table.names)] or sample
        # Each row once: copies would make texts repeat as labels do.
        distinct = {tuple(as_text(cell).strip() for cell in cells): cells for cells in sample}
        sample = [cells for key, cells in distinct.items() if key != tuple(table.names)]
        self.columns = [Column(i, n, [row[i] for row in sample]) for i, n in enumerate(table.names)]
        self.listed = [column for column in self.columns if column.index == table.text_column]
        self._taken: list[Column] = []
        label, pair = options.label_column, options.pair_column
        self.label = self._asked("--label-column", label) if label else None
        self.texts = [self._asked("--text-column", wanted) for wanted in options.text_column]
        self.pair = self._asked("--pair-column", pair) if pair else None
        if options.trained_on_pairs:
            names, free = self.trained_on.text, self.besides(*self._taken)
            self.pair = self.pair or next(iter(called(names[-1:], free)), None)
            self.trained_on = replace(self.trained_on, text=names[:-1])
        self.lacks_pair = options.trained_on_pairs and not self.pair

    def _asked(self, flag: str, wanted: str) -> Column:
        found = [self.columns[i] for i in find_position(wanted, [c.name for c in self.columns])]
        if len(found) != 1:
            raise self.question(f"there is no {'single ' * bool(found)}column {wanted!r}", flag)
        if found[0] in self._taken:
            raise self.question(f"column {found[0]} is already the text or the label", flag)
        self._taken += found
        return found[0]

    def besides(self, *taken: Column | None) -> list[Column]:
        """Return the columns that are still free."""
        return [c for c in self.columns if c not in taken and c is not self.pair]

    def only(self, found: list[Column], what: str, flag: str) -> Column:
        """Return the one column that was found to be `what`, or else ask for `flag`."""
        if len(found) == 1:
            return found[0]
        listing = " and ".join(map(str, found[:5]))
        listing += f" and {len(found) - 5:,} more" if found[5:] else ""
        problem = f"columns {listing} could each be" if found else "no column looks like"
        raise self.question(f"{problem} {what}", flag)

    def question(self, problem: str, flag: str) -> InputError:
        """Return the error that asks for a flag, and shows the columns to choose from."""
        lines = [f"{self.source}: {problem}. Choose with {flag}, by name or position. They are:"]
        for column in self.columns[:50]:
            values = ", ".join(repr(value[:30]) for value in column.distinct[:3])
            lines.append(f"  {column}: {values or 'empty'}")
        return InputError("\n".join(lines))

    def refuse_dialogue(self) -> None:
        """Refuse chats and prompts with their answers, unless a flag or a label says what to do."""
        names = [column.name for column in self.columns]
        found = is_dialogue(names) or any(column.has_turns for column in self.columns)
        told = called(self.trained_on.text, self.columns) or called(["label"], self.columns)
        if found and not (self._taken or told):
            raise InputError(
                f"{self.source} holds conversations, or prompts and their answers, which are for "
                "--task respond. To use one column as plain text, name it with --text-column."
            )


def called(names: Sequence[str], columns: list[Column]) -> list[Column]:
    """Return the column of each name, or none at all unless every name fits exactly one."""
    found = [[c for c in columns if c.name.strip().casefold() == n.casefold()] for n in names]
    return [fits[0] for fits in found] if all(names) and all(len(f) == 1 for f in found) else []


def first_fit(columns: list[Column], *rules: Callable[[Column], object]) -> list[Column]:
    """Return the columns that pass the first rule that any of them passes."""
    return next((fits for rule in rules if (fits := list(filter(rule, columns)))), [])


def best(items: list[T], score: Callable[[T], Any]) -> list[T]:
    """Return all the items that share the highest score."""
    top = max(map(score, items), default=None)
    return [item for item in items if score(item) == top]
