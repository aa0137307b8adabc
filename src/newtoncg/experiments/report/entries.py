"""What a report compares, and the figures that sum each contender up."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import Any

from newtoncg.experiments.records import Result, best_of


@dataclass(frozen=True)
class Entry:
    """One contender: a result for each seed, and in order of rate those that chose its rate."""

    name: str
    runs: Sequence[Result]
    search: Sequence[Result] = ()

    @property
    def loss(self) -> float:
        """The mean of each seed's best validation loss; infinite if a seed never had one."""
        return fmean(result.best_loss for result in self.runs)

    @property
    def spread(self) -> float | None:
        """How far apart the best and the worst seed are, if there are several to compare."""
        losses = [result.best_loss for result in self.runs]
        return max(losses) - min(losses) if len(losses) > 1 and self.loss < math.inf else None

    @property
    def diverged(self) -> int:
        return sum(result.diverged for result in self.runs)

    @property
    def discarded(self) -> list[Result]:
        """The runs that the search cost on top of the one that it chose."""
        return [result for result in self.search if result not in self.runs]

    @property
    def searches(self) -> list[list[Result]]:
        """The search of each optimizer in turn, since a chain may have several."""
        return [list(group) for _, group in groupby(self.search, lambda r: r.run.optimizer)]

    @property
    def at_edge(self) -> bool:
        """Whether the lowest or the highest rate won a search, so that a better may lie beyond."""
        winners = ((best_of(search), search) for search in self.searches)
        return any(not best.diverged and best in (s[0], s[-1]) for best, s in winners)

    def best(self) -> dict[str, float]:
        """Return the mean over seeds of the figures at each one's best validation loss."""
        points = [result.best for result in self.runs if result.best]
        if len(points) < len(self.runs):
            return {}
        rows = [{**p.validation, "epoch": p.epoch, "seconds": p.seconds} for p in points]
        return {name: fmean(row[name] for row in rows) for name in rows[0]}

    def summary(self) -> dict[str, Any]:
        """Return the entry's line of the table, as JSON values."""
        run = self.runs[0].run
        return {
            "optimizer": self.name,
            "rates": [stage.lr for stage in (*run.before, run)],
            "best": self.best() or None,
            "spread": self.spread,
            "run_seconds": fmean(result.seconds for result in self.runs),
            "search_seconds": sum(result.seconds for result in self.discarded),
            "search_runs": len(self.discarded),
            "rate_at_edge": self.at_edge,
            "seeds": len(self.runs),
            "diverged": self.diverged,
        }


@dataclass(frozen=True, kw_only=True)
class Summary:
    """An outcome in words and as a table, for the terminal and the page.

    Attributes:
        answer: The outcome in a sentence or two.
        remarks: What to bear in mind beside it.
        rows: For each entry, its cells by heading. The first cell is its name.
        note: How to read the table.
    """

    answer: str
    remarks: Sequence[str]
    rows: Sequence[Mapping[str, str]]
    note: str

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the cells, without the columns that are wholly empty."""
        header = [name for name in self.rows[0] if any(row[name] for row in self.rows)]
        return header, [[row[name] for name in header] for row in self.rows]


@dataclass(frozen=True)
class Section:
    """Contenders on one problem, how they did, and facts to list below their plots."""

    title: str
    entries: Sequence[Entry]
    summary: Summary
    facts: Mapping[str, str]


def ranked(entries: Iterable[Entry]) -> list[Entry]:
    """Put the lowest validation loss first."""
    return sorted(entries, key=lambda entry: entry.loss)
