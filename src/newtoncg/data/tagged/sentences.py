"""Tagged sentences, as every command receives them."""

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


def check_length(place: str, characters: int) -> None:
    """Refuse a sentence past the limit."""
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"{place}: a text to tag is longer than the limit of {MAX_CHARACTERS:,} characters. "
            "Divide it into paragraphs or sentences."
        )
