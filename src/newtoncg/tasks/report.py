"""What a task hands back to be printed. Users' text may stand in it as it is."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""


Block = str | Table


class Report(NamedTuple):
    """A result as `--json` gives it, and as lines and tables. An empty table is left out."""

    record: dict[str, Any]
    blocks: Sequence[Block]


def lines_of(record: Mapping[str, Any], *templates: str) -> Iterator[str]:
    """Fill in the templates, leaving out those whose figures the record lacks."""
    for template in templates:
        with suppress(KeyError):
            yield template.format_map(record)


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
