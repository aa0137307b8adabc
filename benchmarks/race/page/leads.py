"""How many times sooner ours reaches the target, with every miss kept in sight."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.race.scores import Board, Score
from benchmarks.race.workloads.catalogue import WORKLOADS

GROUPS = {
    "Language models": ("language model",),
    "All transformers": ("language model", "transformer"),
    "All workloads": ("language model", "transformer", "plain RNN", "LSTM"),
}


@dataclass(frozen=True)
class Lead:
    """A rival's seconds over ours. A miss of ours makes it an upper bound, and theirs a lower."""

    ratio: float
    we_missed: bool = False
    they_missed: bool = False

    def __str__(self) -> str:
        if self.we_missed and self.they_missed:
            return f"both missed ({self.ratio:.2f}×)"
        bound = "under " if self.we_missed else "over " if self.they_missed else ""
        return f"{bound}{self.ratio:.2f}×"

    def reaches(self, ratio: float) -> bool:
        return not self.we_missed and self.ratio >= ratio


def lead(ours: Score | None, rival: Score | None) -> Lead | None:
    """Compare two scores, if both were timed. One miss costs ours its longest failed run."""
    if not (ours and rival and ours.pace and rival.pace):
        return None
    seconds = max([ours.at_least, *ours.failures])
    return Lead(rival.at_least / seconds, bool(ours.failures), bool(rival.failures))


def against(board: Board, rival: str) -> Lead | None:
    return lead(board.scores.get("newton-cg"), board.scores.get(rival))


def untuned_lead(board: Board) -> Lead | None:
    return lead(board.untuned, board.scores["adamw"])


def mean_of(leads: Sequence[Lead | None]) -> Lead | None:
    """Return the geometric mean, which inherits every miss. It is of all the leads or of none."""
    if not leads or not all(leads):
        return None
    return Lead(
        statistics.geometric_mean(lead.ratio for lead in leads),
        any(lead.we_missed for lead in leads),
        any(lead.they_missed for lead in leads),
    )


def members(boards: list[Board], group: str) -> list[Board]:
    return [board for board in boards if board.workload.kind in GROUPS[group]]


def group_size(group: str) -> int:
    return sum(workload.kind in GROUPS[group] for workload in WORKLOADS.values())
