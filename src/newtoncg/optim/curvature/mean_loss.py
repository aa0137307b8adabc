"""Joining the parts of a batch, over closures and ranks."""

import math
from collections.abc import Iterable

from newtoncg.optim.ranks import Ranks


def mean_loss(parts: Iterable[tuple[float, float]], ranks: Ranks) -> tuple[float, float]:
    """From each part's (loss, weight), return the weighted mean and the total weight."""
    counted = [(loss, weight) for loss, weight in parts if weight]
    summed, total = ranks.total(sum(x * w for x, w in counted), sum(w for _, w in counted))
    return summed / total if total else math.nan, total
