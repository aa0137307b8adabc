"""Spans of characters, as labelling tools count them → sentences."""

import logging
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple
from unicodedata import combining, is_normalized

from newtoncg.data.tables.rows import as_text
from newtoncg.data.tagged.sentences import Sentence, Span, check_length
from newtoncg.data.tagged.words import cut
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_OFFSET = re.compile(r"\d{1,9}")
_KEYS = (
    ("start", "start_offset", "start_char", "begin"),
    ("end", "end_offset", "end_char"),
    ("label", "labels", "type", "entity", "entity_group"),
)
# How much a character counts. In a browser an emoji is 2, and CR LF may be 1. An accent that is
# stored apart may have been one with its letter.
_WIDTHS = [lambda c: 1, lambda c: 1 + (c > "\uffff"), lambda c: (c != "\r") + (c > "\uffff")]
_WIDTHS += [lambda c: not combining(c)]


class Annotated(NamedTuple):
    """A text, and its spans as the file has them."""

    line: int
    place: str
    text: str
    items: list[Any]


def as_span(item: Any) -> Span | None:
    """Read `[start, end, label]`, or an object with such keys."""
    if isinstance(item, dict):
        item = [next((item[key] for key in names if key in item), None) for names in _KEYS]
        item[2] = str(item[2]) if isinstance(item[2], int) else item[2]  # doccano's id of a label
    match item:
        case [int(start), int(end), [str(label)] | str(label), *_] if label.strip():
            return Span(start, end, label.strip())
        case [float(start), float(end), label, *_] if start.is_integer() and end.is_integer():
            return as_span([int(start), int(end), label])
        case [str(start), str(end), [str(label)] | str(label)] if all(
            map(_OFFSET.fullmatch, (start, end))
        ):
            return None if label.isdigit() else as_span([int(start), int(end), label])
    return None


def to_sentences(records: Sequence[Annotated]) -> list[Sentence]:
    """Count each text's offsets in the way that fits it best, and in a tie as the others do."""
    readings = list(map(_readings, records))
    votes = [sum(fit for fit, _ in its) for its in zip(*readings, strict=True)]
    sentences, doubtful = [], []
    for record, its in zip(records, readings, strict=True):
        ranks = [(fit, vote) for (fit, _), vote in zip(its, votes, strict=True)]
        spans, *ties = (s for (_, s), rank in zip(its, ranks, strict=True) if rank == max(ranks))
        if faults := [span for span in spans if isinstance(span, str)]:
            raise InputError(f"{record.place}: {faults[0]}")
        doubtful += [record.place] * any(tie != spans for tie in ties)
        found = {span for span in spans if isinstance(span, Span) and span.start < span.end}
        sentences.append(Sentence(record.text, sorted(found), None, record.line))
    if doubtful:
        logger.warning("%s: offsets are read as characters, but other counts fit too.", doubtful[0])
    return sentences


def _readings(record: Annotated) -> list[tuple[int, list[Span | str]]]:
    """For each way of counting, return how well the spans fit, and each span or its fault."""
    _, place, text, items = record
    check_length(place, len(text))
    if max(text) <= "\uffff" and "\r" not in text and is_normalized("NFC", text):
        return [(0, [_located(item, text, None) for item in items])] * len(_WIDTHS)
    words, readings = cut(text), []
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    for width in _WIDTHS:
        index = {offset: i for i, offset in enumerate(accumulate(map(width, text), initial=0))}
        spans = [_located(item, text, index) for item in items]
        fits = (-2 if isinstance(s, str) else s.start in starts and s.end in ends for s in spans)
        readings.append((sum(fits), spans))
    return readings


def _located(item: Any, text: str, index: dict[int, int] | None) -> Span | str:
    """Return a span without its padding, or its fault. `index` maps offsets to characters."""
    if not (span := as_span(item)):
        shown = as_text(item)[:60]
        return f"{shown!r} is not a span. Write [start, end, label], or an object with those keys."
    start, end = (index.get(offset, -1) if index else offset for offset in span[:2])
    if not 0 <= start < end <= len(text):
        return (
            f"the span from {span.start} to {span.end} does not fit a text of {len(text)} "
            "characters. Count characters from 0, and end after the entity's last."
        )
    found = text[start:end]
    quoted = as_text(item.get("text", found) if isinstance(item, dict) else found)
    if quoted.replace("\\n", " ").split() != found.replace("\\n", " ").split():
        return (
            f"the characters from {span.start} to {span.end} are {found[:40]!r}, not "
            f"{quoted[:40]!r}. Count characters, not bytes."
        )
    start += len(found) - len(found.lstrip())
    return Span(start, start + len(found.strip()), span.label)
