"""Labelled texts, as every command receives them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

LabelT = TypeVar("LabelT")


class Skipped(NamedTuple):
    """A row that gave no example."""

    line: int
    reason: str


@dataclass(frozen=True)
class Examples(Generic[LabelT]):
    """Texts and their labels, in the order of the source. A label is a class, a set or a number.

    `lines` holds where each example starts, counted in `unit`: line, row, record or file. `layout`
    says how the source was read, so that users can check every guess. `weights`, if there are any,
    say how much each example counts in the loss that is trained.
    """

    texts: list[str]
    labels: list[LabelT]
    lines: list[int] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    source: str = "the data"
    unit: str = "line"
    layout: dict[str, Any] = field(default_factory=dict)
    columns: ColumnNames = NO_NAMES
    weights: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, rows: Iterable[int]) -> Self:
        """Return these examples alone, without their lines."""
        rows = list(rows)
        texts, labels = [self.texts[row] for row in rows], [self.labels[row] for row in rows]
        weights = self.weights and [self.weights[row] for row in rows]
        return replace(self, texts=texts, labels=labels, weights=weights, lines=[], skipped=[])

    def add(self, line: int, text: str, label: LabelT) -> None:
        self.texts.append(text)
        self.labels.append(label)
        self.lines.append(line)

    def place(self, line: int) -> str:
        """Return the start of a message about one example."""
        return f"{self.source}, {self.unit} {line}"


def report_skipped(read: Any, kept: int, noun: str, needed: str) -> None:
    """Warn of the rows that were `skipped` in what was `read`, and refuse it if none was kept."""
    parts = [f"{read.unit} {line}: {reason}" for line, reason in read.skipped[:3]]
    first = f" ({'; '.join(parts)}{'; ...' if read.skipped[3:] else ''})" if parts else ""
    if not kept:
        raise InputError(f"{read.source} has no {noun} with both {needed}{first}.")
    if count := len(read.skipped):
        logger.warning("%s: skipped %d of %d %ss%s.", read.source, count, count + kept, noun, first)
