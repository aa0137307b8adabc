"""From a tag for each token to entities, in any of the usual schemes."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

from newtoncg.data.tagged.sentences import Sentence, Span, by_character, check_length
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

PREFIXED = "prefixed"  # BIO, IOB1, IOE, BIOES, BILOU or BMES
RUNS = "runs"  # A run of one tag other than O is an entity.
PLAIN = "plain"  # Each token is an entity, as with parts of speech.
SPANS = "spans"

_PREFIXED = re.compile(r"([BIESLUM])(?:[-_.:/](\S.*))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(\S.*)[-_.:/]([BIESLUM])", re.IGNORECASE)
_SAME = {"L": "E", "U": "S", "M": "I"}
_OUTSIDE = ("O", "o", "0", "-", "_")
_UNNAMED = "entity"


class Row(NamedTuple):
    """A sentence as a file gives it. `lines` holds the line of each token."""

    tokens: list[str]
    tags: list[str]
    lines: list[int]


def are_prefixed(tags: Collection[str]) -> bool:
    """Whether most of the tags other than O have a place and a type, or all are B, I and O."""
    inside = [tag for tag in tags if tag not in _OUTSIDE]
    typed = sum(len(tag) > 2 and _parse(tag) is not None for tag in inside)
    bare = {"B", "I"} <= set(inside) <= set("BIESLUM")
    return bare or 2 * typed > len(inside)


def is_tag(value: str) -> bool:
    """Whether this is a tag of a prefixed scheme."""
    return _parse(value) is not None


def find_scheme(tags: Counter[str], known: str = "") -> str:
    """Without prefixes, O means outside only if it is the commonest tag, or was so in training."""
    if are_prefixed(list(tags.elements())):
        return PREFIXED
    if known in (RUNS, PLAIN):
        return known
    outside = tags["O"] + tags["o"]
    return RUNS if outside and (known or outside >= max(tags.values())) else PLAIN


def to_sentences(rows: Sequence[Row], place: str, known: str = "") -> tuple[list[Sentence], str]:
    """Return the sentences and their scheme. `place` is as in "train.tsv, line"."""
    tags = Counter(chain.from_iterable(row.tags for row in rows))
    scheme = find_scheme(tags, known)
    if scheme == PLAIN and all(map(str.isdigit, tags)):
        logger.warning(
            "%s %d: the tags are numbers, so each token is tagged and scored by itself. If they "
            "stand for tags such as O and B-PER, write those in their place.",
            *(place, rows[0].lines[0]),
        )
    sentences = []
    for row in rows:
        ends = list(accumulate(len(token) + 1 for token in row.tokens))
        check_length(f"{place} {row.lines[0]}", ends[-1] - 1)
        bounds = [(start, end - 1) for start, end in zip([0, *ends], ends, strict=False)]
        for line, tag in zip(row.lines, row.tags, strict=True):
            if scheme == PREFIXED and not is_tag(tag):
                raise InputError(
                    f"{place} {line}: the tag {tag[:40]!r} is not O and, unlike the others, has no "
                    "prefix such as B- or I-. Mend it."
                )
        spans = by_character(entities(row.tags, scheme), bounds)
        sentences.append(Sentence(" ".join(row.tokens), spans, bounds, row.lines[0]))
    return sentences, scheme


def entities(tags: Sequence[str], scheme: str) -> list[Span]:
    """Return spans of tokens. As in conlleval, an I that continues nothing starts an entity.

    An I without a type continues any entity.
    """
    if scheme == PLAIN:
        return [Span(index, index + 1, tag) for index, tag in enumerate(tags)]
    if scheme == RUNS:
        tags = ["O" if tag in _OUTSIDE else f"I-{tag}" for tag in tags]
    spans, is_open = list[Span](), False
    for index, (place, label) in enumerate(filter(None, map(_parse, tags))):
        if is_open and place in "IE" and label in (spans[-1].label, _UNNAMED):
            spans[-1] = spans[-1]._replace(end=index + 1)
        elif place != "O":
            spans.append(Span(index, index + 1, label))
        is_open = place in "BI"
    return spans


@lru_cache(4096)
def _parse(tag: str) -> tuple[str, str] | None:
    """Return a tag's place, which is one of BIOES, and its type."""
    if tag in _OUTSIDE:
        return "O", ""
    if match := _PREFIXED.fullmatch(tag):
        place, label = match[1].upper(), match[2] or _UNNAMED
    elif match := _SUFFIXED.fullmatch(tag):
        place, label = match[2].upper(), match[1]
    return match and (_SAME.get(place, place), label)
