"""Counting the texts of which a model reads only a part."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

logger = logging.getLogger(__name__)

_COUNTS: ContextVar[Counter[int]] = ContextVar("counts")


@contextmanager
def cuts_summed() -> Iterator[Counter[int]]:
    """Warn once, when the outermost block ends. This yields the counts by limit."""
    if (counts := _COUNTS.get(None)) is not None:
        yield counts
        return
    token = _COUNTS.set(counts := Counter())
    try:
        yield counts
    finally:
        _COUNTS.reset(token)
    for most, count in (+counts).items():
        logger.warning(
            "%d of the texts have more than the model's %d tokens, and were cut. Divide them, or "
            "train a model with a larger --max-length.",
            *(count, most),
        )


def note_cuts(count: int, most: int) -> None:
    with cuts_summed() as counts:
        counts[most] += count


def cut_short(rows: Sequence[Any], most: int) -> list[Any]:
    """Return the first `most` ids of each row, and note those that have more."""
    note_cuts(sum(len(row) > most for row in rows), most)
    return [row[:most] for row in rows]
