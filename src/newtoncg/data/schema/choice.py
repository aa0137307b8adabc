"""The means by which a task chooses its columns. See `roles.py` for their use.

A flag comes first, then the name that a model was trained on, then the task's own rules for a
column's role and kind. Where those leave several columns or none, the user is asked.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from newtoncg.data.names import Role
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Column
from newtoncg.data.tables.rows import SAMPLE, Row, Table, as_text, find_position
from newtoncg.errors import InputError

T = TypeVar("T")

_NAMED = 5  # columns in one sentence
_TURN = re.compile(r"""\[\s*\{\s*["'](role|from|content)["']""")
_DIALOGUES = [
    {"role", "content"},
    {"from", "value"},
    {"instruction", "output"},
    {"instruction", "response"},
    {"prompt", "completion"},
]


class Schema:
    """A table's typed columns, and those that the flags name as `texts`, `pair` and `label`."""

    def __init__(self, table: Table, rows: Sequence[Row], options: ReadOptions) -> None:
        self.source, self.trained_on = table.source, options.trained_on
        # From all over the file, because many are grouped by label or sorted by length.
        sample = [cells for _, cells in rows[:: len(rows) // (2 * SAMPLE) + 1]]
        sample = [cells for cells in sample if len(cells) == len(table.names)] or sample
        # Each row once: copies would make texts repeat as labels do.
        distinct = {tuple(as_text(cell).strip() for cell in cells): cells for cells in sample}
        distinct.pop(tuple(table.names), None)
        self.columns = [
            Column(i, name, [cells[i] for cells in distinct.values()])
            for i, name in enumerate(table.names)
        ]
        label = options.label_column
        self.label = self.asked("--label-column", label) if label else None
        self.texts = [self.asked("--text-column", wanted) for wanted in options.text_column]
        self.listed = [column for column in self.columns if column.index == table.text_column]
        if self.label in self.texts:
            raise self.question(
                f"column {self.label} cannot be both label and text", "--text-column"
            )
        self.pair: Column | None = None
        self.needs_pair = options.trained_on_pairs
        if options.pair_column:
            self.pair = self.asked("--pair-column", options.pair_column)
            if self.pair in (self.label, *self.texts):
                raise self.question(
                    f"column {self.pair} is already the text or the label", "--pair-column"
                )
        if self.needs_pair:
            names, free = self.trained_on.text, self.besides(self.label, *self.texts)
            self.pair = self.pair or next(iter(called(names[-1:], free)), None)
            self.trained_on = replace(self.trained_on, text=names[:-1])

    def besides(self, *taken: Column | None) -> list[Column]:
        """Return the columns that are still free."""
        return [c for c in self.columns if c not in taken and c is not self.pair]

    def asked(self, flag: str, wanted: str) -> Column:
        """Return the column that a flag names."""
        found = find_position(wanted, [column.name for column in self.columns])
        if len(found) != 1:
            raise self.question(
                f"there is {'more than one' if found else 'no'} column {wanted!r}", flag
            )
        return self.columns[found[0]]

    def only(self, found: list[Column], what: str, flag: str) -> Column:
        """Return the one column that was found to be `what`, or else ask for `flag`."""
        if not found:
            raise self.question(f"no column looks like {what}", flag)
        if len(found) > 1:
            more = f" and {len(found) - _NAMED:,} more" if len(found) > _NAMED else ""
            listing = " and ".join(map(str, found[:_NAMED]))
            raise self.question(f"columns {listing}{more} could each be {what}", flag)
        return found[0]

    def refuse_dialogue(self) -> None:
        """Refuse chats and prompts with their answers, unless a flag or a label says what to do."""
        chosen = self.texts or self.label or called(self.trained_on.text, self.columns)
        if chosen or any(column.role is Role.LABEL for column in self.columns):
            return
        names = {column.name.rpartition(".")[2].strip().casefold() for column in self.columns}
        if any(map(names.issuperset, _DIALOGUES)) or any(
            c.mostly(_TURN.match) for c in self.columns
        ):
            raise InputError(
                f"{self.source} holds conversations, or prompts and their answers, which no task "
                "learns. To use one column as plain text, name it with --text-column."
            )

    def question(self, problem: str, flag: str) -> InputError:
        """Return the error that asks for a flag, and shows the columns to choose from."""
        listing = [
            f"  {column}: {', '.join(repr(value[:30]) for value in column.distinct[:3]) or 'empty'}"
            for column in self.columns[:50]
        ]
        advice = f"Choose with {flag}, by name or position. The columns are:"
        return InputError("\n".join([f"{self.source}: {problem}. {advice}", *listing]))


def called(names: Sequence[str], columns: list[Column]) -> list[Column]:
    """Return the column of each name, or none at all unless every name fits exactly one."""
    found = [[c for c in columns if c.name.strip().casefold() == n.casefold()] for n in names]
    return [fits[0] for fits in found] if all(names) and all(len(f) == 1 for f in found) else []


def first_fit(columns: list[Column], *rules: Callable[[Column], object]) -> list[Column]:
    """Return the columns that pass the first rule that any of them passes."""
    return next((fits for rule in rules if (fits := list(filter(rule, columns)))), [])


def best(columns: list[T], score: Callable[[T], Any]) -> list[T]:
    """Return all the columns that share the highest score."""
    top = max(map(score, columns), default=None)
    return [column for column in columns if score(column) == top]
