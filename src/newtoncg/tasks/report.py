"""What a task hands back to be printed. Users' text may stand in it as it is."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from newtoncg.tasks.settings import TrainSettings


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""


Block = str | Table


class Report(NamedTuple):
    """A result as `--json` gives it, and as lines and tables."""

    record: dict[str, Any]
    blocks: Sequence[Block]


def training_record(
    settings: "TrainSettings",
    rows: int,
    validation: dict[str, Any] | None,
    started: float,
    details: dict[str, Any],
) -> dict[str, Any]:
    """Return what `train --json` prints. `started` is a reading of `time.perf_counter`."""
    return {
        "model": settings.model,
        "optimizer": settings.optimizer,
        "train_rows": rows,
        "validation": validation,
        "train_seconds": time.perf_counter() - started,
        "cached_fraction": 0.0,
        **details,
        "settings": settings.as_json(),
    }


def figure(value: float | None) -> str:
    """Print a figure that may not exist, such as the correlation of a constant."""
    return "undefined" if value is None else f"{value:.3f}"


def some_of(labels: Sequence[str], most: int = 20) -> str:
    """Quote the first labels of a list in a message."""
    more = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(repr(label[:60]) for label in labels[:most]) + more


def shorten(text: str, width: int = 80) -> str:
    """Return at most `width` characters of the text, with runs of white space made single."""
    text = " ".join(text.split())
    return text if len(text) <= width else text[: width - 3] + "..."
