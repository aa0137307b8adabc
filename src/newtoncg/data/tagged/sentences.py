"""Tagged sentences, as every command receives them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from newtoncg.data.corpora.examples import Skipped
from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.tagged.words import QUOTES, Bounds, cut, spell
from newtoncg.errors import InputError

MAX_CHARACTERS = 1_000_000  # of a sentence
MAX_TYPES = 200


class Span(NamedTuple):
    """An entity. It counts characters, tokens or words, and `end` is exclusive."""

    start: int
    end: int
    label: str


class Sentence(NamedTuple):
    """A text and its entities, by character. A file's `tokens` are joined by spaces."""

    text: str
    spans: list[Span]
    tokens: list[Bounds] | None = None
    line: int = 0

    def words(self) -> tuple[list[Bounds], list[str]]:
        """Return where each word that a model reads stands, and how it is spelled."""
        bounds = cut(self.text)
        return bounds, spell(self.text, bounds)

    def quoted(self, spans: Iterable[Span]) -> list[dict[str, str]]:
        """Return these spans of it as reports show them."""
        return [{"text": self.text[start:end], "label": label} for start, end, label in spans]

    def straightened(self) -> "Sentence":
        """Return it with straight apostrophes and quotes. No character moves."""
        return self._replace(text=self.text.translate(str.maketrans(QUOTES)))


@dataclass(frozen=True)
class Tagged:
    """A file's sentences. `scheme` is how it marks entities: `spans`, or as `schemes` names it."""

    sentences: list[Sentence]
    scheme: str
    source: str = "the data"
    unit: str = "line"
    skipped: list[Skipped] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    columns: ColumnNames = NO_NAMES


def by_word(spans: Iterable[Span], bounds: Sequence[Bounds]) -> list[Span]:
    """Widen spans of characters to whole words. Of those that then overlap, keep the longest."""
    starts, ends = [start for start, _ in bounds], [end for _, end in bounds]
    taken, kept = bytearray(len(bounds)), []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        first, after = bisect_right(ends, span.start), bisect_left(starts, span.end)
        if first < after and taken.find(1, first, after) < 0:
            taken[first:after] = b"\1" * (after - first)
            kept.append(Span(first, after, span.label))
    return sorted(kept)


def by_character(spans: Iterable[Span], bounds: Sequence[Bounds]) -> list[Span]:
    """Turn spans of the words or tokens at `bounds` into spans of characters."""
    return [Span(bounds[start][0], bounds[end - 1][1], label) for start, end, label in spans]


def check_length(place: str, characters: int) -> None:
    """Refuse a sentence past the limit."""
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"{place}: a text to tag is longer than the limit of {MAX_CHARACTERS:,} characters. "
            "Divide it into paragraphs or sentences."
        )
