"""How many times sooner ours reaches the target. A miss ranks last."""

import math
import statistics
from collections.abc import Sequence

from benchmarks.race.scores import Board


def lead(ours: Sequence[float], rival: Sequence[float]) -> float:
    """The rival's median seconds or steps over ours: 0 if we miss, and infinite if only it does."""
    own = statistics.median(ours)
    return statistics.median(rival) / own if math.isfinite(own) else 0.0


def against(board: Board, rival: str) -> float | None:
    """The lead in seconds, if both were timed."""
    scores = board.scores.get("newton-cg"), board.scores.get(rival)
    return lead(*(s.seconds for s in scores)) if all(s and s.pace for s in scores) else None


def text(ratio: float | None) -> str:
    return {None: "", 0: "miss", math.inf: "only ours"}.get(ratio, f"{ratio or 0:.2f}×")


def outline(leads: Sequence[float | None]) -> str:
    """The wins, the median and the worst case. Of two middle leads, the lower counts."""
    if not leads or None in leads:
        return ""
    wins = f"{sum(ratio > 1 for ratio in leads)} of {len(leads)}"
    return f"{wins}; median {text(statistics.median_low(leads))}, worst {text(min(leads))}"
