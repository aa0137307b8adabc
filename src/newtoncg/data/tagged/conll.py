"""A token a row, and an empty row or a new sentence number between sentences."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import find_position, peek
from newtoncg.data.tagged.schemes import Row, are_prefixed, is_tag
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

Line = tuple[int, list[str]]  # its number and its fields

TOKEN_NAMES = {"token", "tokens", "word", "words", "form", "text", "term"}
_TAG_NAME = re.compile(r"((ner|ne|bio|iob|pos)[ _-]?)?(tag|label)s?|ner|ne|bio|iob|u?pos|entity")
_SENTENCE_NAME = re.compile(r"sent(ence)?[ _-]?(#|id|idx|no|number|index)?")
_NUMBER = re.compile(r"\d+([-.]\d+)?")
_FENCE = re.compile(r"```\w*")  # copied from Markdown
_SPACES = re.compile(r"[ \t]+")
_DELIMITERS = ("\t", " ", ",", ";", "|")
_CONLL_U = 10  # columns
_DOCUMENT = "-DOCSTART-"


def split_lines(
    lines: Iterable[tuple[int, str]], options: ReadOptions
) -> tuple[str, Iterator[Line]]:
    """Return the delimiter that divides most lines into a token and more, and the lines' fields."""
    head, lines = peek(iter(lines))
    data = [line.strip() for _, line in head if line.strip() and not line.startswith("#")]

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [fields for line in data if len(fields := _split(line, delimiter, None)) > 1]
        tagged = sum(any(map(is_tag, fields)) for fields in rows)
        return round(10 * len(rows) / max(len(data), 1)), round(3 * tagged / max(len(data), 1))

    delimiter = options.delimiter or max(_DELIMITERS, key=merit)
    quote = options.quote
    if delimiter in "\t " and data and all(line[0] == line[-1] == '"' for line in data):
        quote = quote or '"'
    return delimiter, ((number, _split(line, delimiter, quote)) for number, line in lines)


def _split(line: str, delimiter: str, quote: str | None) -> list[str]:
    """Quotes are tokens in CoNLL's own forms. Only a doubled one is surely a spreadsheet's."""
    quote = quote or ("none" if delimiter in "\t " else '"')
    if quote != "none" and quote in line and len(delimiter) == 1:
        try:
            fields = next(csv.reader([line], delimiter=delimiter, quotechar=quote, strict=True))
        except csv.Error:
            fields = line.split(delimiter)
    else:
        fields = _SPACES.split(line.strip(" \t")) if delimiter == " " else line.split(delimiter)
    if line.startswith(2 * delimiter) and delimiter in ",;|" and not any(fields[:2]):
        fields[:2] = [delimiter] if any(fields) else []  # The token is the delimiter itself.
    return ['"' if field == '""""' else field.strip() for field in fields]


@dataclass(frozen=True)
class Columns:
    """What the first rows show. `start` is the line after any title and header."""

    names: list[str]
    token: int
    tag: int
    sentence: int | None
    prefixed: bool
    start: int
    numbered: bool

    def layout(self) -> dict[str, Any]:
        token, tag = (f"{i + 1} {self.names[i]}".strip() for i in (self.token, self.tag))
        return {"header": any(self.names), "text_column": token, "label_column": tag}


def find_columns(head: Sequence[Line], name: str, options: ReadOptions) -> Columns:
    """The tag is the last column of prefixed tags, or else the last. The token is the first other.

    Columns that count the tokens or the sentences are neither.
    """
    rows = [(number, fields) for number, fields in head if any(fields) and _DOCUMENT not in fields]
    data = [row for row in rows if not row[1][0].startswith("#")] or rows
    width = Counter(_width(fields) for _, fields in data).most_common(1)[0][0] if data else 0
    if width < 2:
        raise InputError(
            f"{name}: found no tags. Give a token and its tag on each line, with an empty line "
            "after each sentence, or JSON Lines with tokens and tags or with text and spans."
        )
    header = _find_header(rows, width, options)
    start, names = (header[0] + 1, header[1][:width]) if header else (0, [""] * width)
    values = list(zip(*(f for n, f in data if n >= start and _width(f) == width), strict=False))
    if not values:
        raise InputError(f"{name} has no rows of data.")
    folded = [each.casefold() for each in names]
    sentence = next((i for i, each in enumerate(folded) if _SENTENCE_NAME.fullmatch(each)), None)
    counters = [i for i in range(width - 2) if all(_NUMBER.fullmatch(v or "0") for v in values[i])]
    free = [i for i in range(width) if i != sentence and i not in counters]
    if len(free) < 2:
        sentence, free = None, list(range(width))
    prefixed = [i for i in free if _mostly_tags(values[i])]
    named = [i for i in free if _TAG_NAME.fullmatch(folded[i])]
    usual = 3 if width == _CONLL_U and 0 in counters else free[-1]
    tag = (_outer(prefixed, values) or named or [usual])[-1]
    if options.label_column:
        tag = find_column(options.label_column, "--label-column", names, name)
    others = [i for i in free if i != tag]
    token = next((i for i in others if folded[i] in TOKEN_NAMES), others[0])
    if options.text_column:
        token = find_column(options.text_column[0], "--text-column", names, name)
    if token == tag:
        raise InputError(f"{name}: --text-column and --label-column must be different columns.")
    if sentence is None:  # Unnamed sentence numbers repeat, where the tokens' own count up.
        repeats = (i for i in counters if 2 * len(set(pairwise(values[i]))) < len(values[i]))
        sentence = next((i for i in repeats if values[i][:1] == values[i][1:2]), None)
    if not header:
        start = _after_title(rows, width, tag, tag in prefixed, name)
    return Columns(names, token, tag, sentence, tag in prefixed, start, 0 in counters)


def find_column(wanted: str, flag: str, names: list[str], source: str) -> int:
    """Return the index of the column that a flag names."""
    if found := find_position(wanted, names):
        return found[0]
    known = f", or one of {', '.join(filter(None, names))}" if any(names) else ""
    raise InputError(
        f"{source} has no {flag} {wanted}. Give a position from 1 to {len(names)}{known}."
    )


def gather(lines: Iterable[Line], columns: Columns, place: str) -> Iterator[Row]:
    """Yield the sentences. `place` is as in "train.tsv, line"."""
    head, rows = peek(row for row in _data(lines, columns, place))
    gaps = [after[0] - before[0] for before, after in pairwise(head)]
    spacing = 2 if 1 not in gaps and 2 in gaps and max(gaps) > 2 else 1  # Lines end in CR CR LF.
    row, last, current = Row([], [], []), 0, ""
    for number, fields in rows:
        name = "" if columns.sentence is None else fields[columns.sentence]
        ended = number - last > spacing if columns.sentence is None else name not in ("", current)
        if ended and row.tokens:
            yield row
            row = Row([], [], [])
        last, current = number, name or current
        if token := fields[columns.token]:
            row.tokens.append(token)
            row.tags.append(fields[columns.tag])
            row.lines.append(number)
        elif fields[columns.tag] not in ("", "O"):  # A token of white space has no word to tag.
            logger.warning("%s %d: left out a tag that has no token.", place, number)
    if row.tokens:
        yield row


def _data(lines: Iterable[Line], columns: Columns, place: str) -> Iterator[Line]:
    """Leave out all but tokens. A gap in their lines' numbers is the end of a sentence."""
    width = len(columns.names)
    for number, fields in lines:
        if number < columns.start or not any(fields) or _DOCUMENT in fields:
            continue
        if fields[:width] == columns.names or _FENCE.fullmatch("\t".join(fields)):
            continue
        fits = _width(fields) == width and (not columns.prefixed or is_tag(fields[columns.tag]))
        if fields[0].startswith("#") and (columns.numbered or not fits):
            continue
        if width == _CONLL_U and columns.numbered and not fields[0].isdigit():
            fields = [""] * width  # A contraction, whose words follow.
        elif _width(fields) != width:
            fields = _mend(fields, columns, f"{place} {number}")
        if fields[columns.token] and not fields[columns.tag]:
            raise InputError(f"{place} {number}: {fields[columns.token][:40]!r} has no tag.")
        yield number, fields


def _mend(fields: list[str], columns: Columns, place: str) -> list[str]:
    """Accept a row whose delimiter is the other white space, or which lacks only unused fields."""
    width, found = len(columns.names), _width(fields)
    if found == 1 and fields[0] == "O":  # The token is a space.
        return [""] * width
    if len(again := list(chain.from_iterable(map(str.split, fields)))) == width:
        return again
    if max(columns.token, columns.tag) < found < width and is_tag(fields[columns.tag]):
        return [*fields, *[""] * width][:width]
    raise InputError(
        f"{place}: {' '.join(fields)[:60]!r} has {found} field{'s' * (found != 1)}, and the other "
        f"tokens have {width}. Give each token its tag, or start a comment with #. "
        "A table of whole texts and their labels is not for --task tag."
    )


def _width(fields: list[str]) -> int:
    """Count the fields up to the last that is filled."""
    return next((end for end in range(len(fields), 0, -1) if fields[end - 1]), 0)


def _mostly_tags(values: Sequence[str]) -> bool:
    """Nearly all, so that a mistyped tag is reported and does not hide its column."""
    return sum(map(is_tag, values)) >= 0.8 * len(values) and (
        are_prefixed(values) or set(values) == {"O"}
    )


def _outer(prefixed: list[int], values: Sequence[Sequence[str]]) -> list[int]:
    """Drop a last column of nested entities, which has tags only where the one before it has."""
    if len(prefixed) < 2:
        return prefixed
    outer, inner = (values[index] for index in prefixed[-2:])
    theirs, own = ({tag[2:] for tag in column} - {""} for column in (outer, inner))
    alike = theirs & own if own else "NP" not in theirs  # Chunks stand before CoNLL's entities.
    within = all(b == "O" for a, b in zip(outer, inner, strict=True) if a == "O")
    return prefixed[:-1] if alike and within else prefixed


def _find_header(rows: Sequence[Line], width: int, options: ReadOptions) -> Line | None:
    if options.header is not None:
        return (rows[0][0], [*rows[0][1], *[""] * width]) if options.header else None
    for number, fields in rows[:5]:
        names = [field.casefold() for field in fields]
        asked = options.column_names and options.column_names <= set(names)
        usual = TOKEN_NAMES.intersection(names) and any(map(_TAG_NAME.fullmatch, names))
        if _width(fields) == width and (asked or usual):
            return number, fields
    return None


def _after_title(rows: Sequence[Line], width: int, tag: int, prefixed: bool, name: str) -> int:
    """Return the first line with a tag. Only prefixed tags tell a title from a token for sure."""
    if not prefixed:
        return 0
    start = next(n for n, fields in rows if _width(fields) == width and is_tag(fields[tag]))
    above = [fields for number, fields in rows if number < start and fields[0][:1] != "#"]
    if above:
        logger.warning("%s: left out what stands above line %d, which has no tag.", name, start)
    return start
