"""The means by which a task chooses its columns. See `roles.py` for their use.

A flag comes first, then the name that a model was trained on, then the task's own rules for a
column's role and kind. Where those leave several columns or none, the user is asked.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Column
from newtoncg.data.tables.rows import SAMPLE, Row, Table, as_text, find_position
from newtoncg.errors import InputError

_NAMED = 5  # columns in one sentence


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
        if table.text_column is not None and not self.texts:
            self.texts = [self.columns[table.text_column]]
        if self.label in self.texts:
            self.refuse(f"column {self.label} cannot be both label and text", "--text-column")
        self.pair: Column | None = None
        self.needs_pair = options.trained_on_pairs
        if options.pair_column:
            self.pair = self.asked("--pair-column", options.pair_column)
            if self.pair in (self.label, *self.texts):
                self.refuse(f"column {self.pair} is already the text or the label", "--pair-column")
        if self.needs_pair:
            names, free = self.trained_on.text, self.besides(self.label, *self.texts)
            self.pair = self.pair or next(iter(called(names[-1:], free)), None)
            self.trained_on = replace(self.trained_on, text=names[:-1])

    def besides(self, *taken: Column | None) -> list[Column]:
        """Return the columns that are still free."""
        return [
            column for column in self.columns if column not in taken and column is not self.pair
        ]

    def asked(self, flag: str, wanted: str) -> Column:
        """Return the column that a flag names."""
        found = find_position(wanted, [column.name for column in self.columns])
        if len(found) != 1:
            self.refuse(f"there is {'more than one' if found else 'no'} column {wanted!r}", flag)
        return self.columns[found[0]]

    def only(self, found: list[Column], what: str, flag: str) -> Column:
        """Return the one column that was found to be `what`, or else ask for `flag`."""
        if not found:
            self.refuse(f"no column looks like {what}", flag)
        if len(found) > 1:
            more = f" and {len(found) - _NAMED:,} more" if len(found) > _NAMED else ""
            listing = " and ".join(map(str, found[:_NAMED]))
            self.refuse(f"columns {listing}{more} could each be {what}", flag)
        return found[0]

    def refuse(self, problem: str, flag: str) -> NoReturn:
        """Ask for a flag, and show the columns to choose from."""
        listing = [
            f"  {column}: {', '.join(repr(value[:30]) for value in column.distinct[:3]) or 'empty'}"
            for column in self.columns[:50]
        ]
        advice = f"Choose with {flag}, by name or position. The columns are:"
        raise InputError("\n".join([f"{self.source}: {problem}. {advice}", *listing]))


def called(names: Sequence[str], columns: list[Column]) -> list[Column]:
    """Return the column of each name, or none at all unless every name fits exactly one."""
    found = [[c for c in columns if c.name.strip().casefold() == n.casefold()] for n in names]
    return [fits[0] for fits in found] if all(names) and all(len(f) == 1 for f in found) else []


def first_fit(columns: list[Column], *rules: Callable[[Column], object]) -> list[Column]:
    """Return the columns that pass the first rule that any of them passes."""
    return next((fits for rule in rules if (fits := list(filter(rule, columns)))), [])


def best(columns: list[Column], score: Callable[[Column], Any]) -> list[Column]:
    """Return all the columns that share the highest score."""
    top = max(map(score, columns), default=None)
    return [column for column in columns if score(column) == top]
