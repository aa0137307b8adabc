"""Labelled texts, as every command receives them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from newtoncg.data.options import NO_NAMES, ColumnNames


class Skipped(NamedTuple):
    """A row that gave no example."""

    line: int
    reason: str


@dataclass(frozen=True)
class Examples:
    """Texts and their labels, in the order of the source.

    `lines` holds where each example starts, counted in `unit`: line, row, record or file. `layout`
    says how the source was read, so that users can check every guess.
    """

    texts: list[str]
    labels: list[str]
    lines: list[int] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    source: str = "the data"
    unit: str = "line"
    layout: dict[str, Any] = field(default_factory=dict)
    columns: ColumnNames = NO_NAMES

    def __len__(self) -> int:
        return len(self.texts)

    def place(self, line: int) -> str:
        """Return the start of a message about one example."""
        return f"{self.source}, {self.unit} {line}"
