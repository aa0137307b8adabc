"""Sentences and their translations, as every command receives them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from newtoncg.data.corpora.examples import Skipped
from newtoncg.data.options import NO_NAMES, ColumnNames


@dataclass(frozen=True)
class Pairs:
    """Sources and targets in the order of the file called `name`.

    The other fields are as in `Examples`. In `columns`, the text is the source and the label is
    the target.
    """

    name: str
    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    unit: str = "line"
    layout: dict[str, Any] = field(default_factory=dict)
    columns: ColumnNames = NO_NAMES

    def __len__(self) -> int:
        return len(self.sources)

    def select(self, rows: Sequence[int]) -> "Pairs":
        """Return these rows alone, with none skipped."""
        chosen = Pairs(self.name, unit=self.unit)
        for row in rows:
            chosen.add(self.lines[row], self.sources[row], self.targets[row])
        return chosen

    def add(self, line: int, source: str, target: str) -> None:
        """Take a pair in, or count it as skipped if a side is empty."""
        if source and target:
            self.sources.append(source)
            self.targets.append(target)
            self.lines.append(line)
        else:
            self.skipped.append(Skipped(line, "no target" if source else "no source"))
