"""A token a row, and an empty row or a new sentence number between sentences."""

import csv
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from operator import eq
from pathlib import Path
from statistics import mode

from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Schema
from newtoncg.data.source import PARQUET, XLSX, open_bytes
from newtoncg.data.tables.opening import open_table, text_lines
from newtoncg.data.tables.rows import SAMPLE, Table, as_text
from newtoncg.data.tagged.schemes import Row, are_prefixed, is_tag
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

Line = tuple[int, list[str]]  # its number, and its fields up to the last that is filled

TOKEN_NAMES = {"token", "tokens", "word", "words", "form", "text", "term"}
_TAG_NAME = re.compile(r"((ner|ne|bio|iob|pos)[ _-]?)?(tag|label)s?|ner|ne|bio|iob|u?pos|entity")
_SENTENCE_NAME = re.compile(r"sent(ence)?[ _-]?(#|id|idx|no|number|index)?")
_NUMBER = re.compile(r"(\d+([-.]\d+)?)?")


class TokenRows:
    """The `sentences` in a file's first `limit` lines, and the `faults` that forbid its use.

    The tag is the column of prefixed tags, or else the last, and the token is the first other.
    Columns that count the tokens or the sentences are neither.
    """

    def __init__(self, path: Path, options: ReadOptions, limit: int | None = None) -> None:
        self.layout, lines = _read_lines(path, options, limit)
        self.unit = "line" if self.layout["format"] == "conll" else "row"
        data = [fields for _, fields in lines if fields[0][:1] != "#"]
        if (width := mode([*map(len, data), 0])) < 2:
            raise InputError(
                f"{path}: found no tags. Give a token and its tag on each line, with an empty line "
                "after each sentence, or JSON Lines with tokens and tags or with text and spans."
            )
        start, names = _find_header(lines, width, options)
        lines = [(n, fields) for n, fields in lines if n > start and fields != names]
        body = [(n, fields) for n, fields in lines if len(fields) == width and fields[0][:1] != "#"]
        self._table = Table(str(path), names, iter(body), self.layout, self.unit)
        if not body:
            raise InputError(f"{path} has no rows of data.")
        self.faults, self.sentences = list[str](), list[Row]()
        self._choose(Schema(self._table, body[:SAMPLE], options), [fields for _, fields in body])
        if self.prefixed:  # Only such tags tell a title from a token for sure.
            start = next(n for n, f in lines if len(f) == width and is_tag(f[self._tag]))
            if any(n < start and fields[0][:1] != "#" for n, fields in lines):
                logger.warning(
                    "%s: left out what stands above, untagged.", self._table.place(start)
                )
        self._gather([line for line in lines if line[0] >= start])

    def _choose(self, schema: Schema, rows: list[list[str]]) -> None:
        names, values = [c.name.casefold() for c in schema.columns], [*zip(*rows, strict=True)]
        counters = [i for i, its in enumerate(values[:-2]) if all(map(_NUMBER.fullmatch, its))]
        groups = [i for i, name in enumerate(names) if _SENTENCE_NAME.fullmatch(name) and names[2:]]
        # Unnamed sentence numbers come before the token. They repeat, where its own count up.
        firsts = [i for place, i in enumerate(counters) if i == place and len(set(values[i])) > 1]
        groups += [i for i in firsts if 2 * sum(map(eq, values[i], values[i][1:])) > len(rows)]
        rest = [column.index for column in schema.besides(*schema.texts)] or [0]
        free = [i for i in rest if i not in groups + counters]
        self._group, self._numbered = next(iter(groups), None), 0 in counters
        self.conll_u = len(names) == 10 and self._numbered
        # Nearly all, so that a mistyped tag is reported and does not hide its column.
        tags = [i for i in free if sum(map(is_tag, values[i][:SAMPLE])) >= 0.8 * len(rows[:SAMPLE])]
        filled = [i for i in tags if are_prefixed(values[i])]
        chunks = [i for i in filled if not {"B-NP", "I-NP"}.isdisjoint(values[i])]
        empty = [i for i in tags if set(values[i]) == {"O"}]
        named = [i for i in free if _TAG_NAME.fullmatch(names[i])]
        found = [i for i in filled if i not in chunks] or empty[-1:] or chunks or named[-1:]
        found = [schema.label.index] if schema.label else found
        self._tag = (found or [3 if self.conll_u else rest[-1]])[0]
        if found[1:]:
            rivals = " and ".join(str(schema.columns[i]) for i in found)
            problem = f"columns {rivals} could each be the tag"
            self.faults.append(str(schema.question(problem, "--label-column")))
        others = sorted(set(free) - {self._tag}, key=lambda i: (names[i] not in TOKEN_NAMES, i))
        self._token = schema.texts[0].index if schema.texts else (others or [0])[0]
        self.prefixed = self._tag in filled + empty
        token, tag = (f"{i + 1} {schema.columns[i].name}".strip() for i in (self._token, self._tag))
        self.layout |= {"header": any(names), "text_column": token, "label_column": tag}
        if names[2:] and not self.faults:
            logger.info("%s: the token is column %s, the tag column %s.", schema.source, token, tag)

    def _gather(self, lines: Sequence[Line]) -> None:
        """A gap between the tokens' lines, be it empty or a comment, ends a sentence."""
        width, last, group, ended = len(self._table.names), 0, "", True
        for number, fields in lines:
            fits = len(fields) == width and (not self.prefixed or is_tag(fields[self._tag]))
            if fields[0].startswith("#") and (self._numbered or not fits):
                continue
            ended, last = ended or (self._group is None and number > last + 1), number
            if fields == ["O"] or (self.conll_u and not fields[0].isdigit()):
                continue  # The token is a space, or a contraction whose words follow.
            if len(fields) != width:  # The delimiter may be the other white space.
                fields = again if len(again := " ".join(fields).split()) == width else fields
            if len(fields) != width or not fields[self._tag]:
                self.faults.append(
                    f"{self._table.place(number)}: {' '.join(fields)[:60]!r} has "
                    f"{sum(map(bool, fields))} field(s), and the other tokens have {width}. Give "
                    "each token its tag, or start a comment with #. A table of whole texts and "
                    "their labels is not for --task tag."
                )
            elif fields[self._token]:
                name = "" if self._group is None else fields[self._group]
                if ended or name not in ("", group):
                    self.sentences.append(Row([], [], []))
                ended, group = False, name or group
                self.sentences[-1].tokens.append(fields[self._token])
                self.sentences[-1].tags.append(fields[self._tag])
                self.sentences[-1].lines.append(number)
            elif fields[self._tag] != "O":  # A token of white space has no word to tag.
                logger.warning("%s: left out a tag that has no token.", self._table.place(number))


def _read_lines(path: Path, options: ReadOptions, limit: int | None) -> tuple[dict, list[Line]]:
    """Tables' own readers of text take quotes in ways that would lose tokens."""
    with open_bytes(path) as file:
        if file.peek(5).startswith((XLSX, PARQUET)):
            with open_table(path, ReadOptions(header=False, sheet=options.sheet)) as table:
                layout, rows = table.layout, [(0, table.names), *islice(table.rows, limit)]
        else:
            texts = list(islice(text_lines(file, str(path), options), limit))
            data = [text.strip() for text in texts[:SAMPLE] if text.strip() and text[0] != "#"]
            mark = options.delimiter or max("\t ,;|", key=lambda mark: _merit(data, mark))
            quote = options.quote or ('"' if all(t[0] == t[-1] == '"' for t in data) else None)
            layout, first = {"format": "conll", "delimiter": mark}, (options.skip_rows or 0) + 1
            rows = [(n, _split(text, mark, quote)) for n, text in enumerate(texts, first)]
    lines = [(number, [as_text(cell).strip() for cell in cells]) for number, cells in rows]
    for _, fields in lines:
        while fields and not fields[-1]:
            fields.pop()
    return layout, [line for line in lines if line[1] and "-DOCSTART-" not in line[1]]


def _merit(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Rank a delimiter by roughly how many lines it divides, and in how many it finds a tag."""
    rows = [fields for line in lines if (fields := _split(line, delimiter, None))[1:]]
    tagged = sum(any(is_tag(field.strip()) for field in fields) for fields in rows)
    return round(10 * len(rows) / (len(lines) or 1)), round(3 * tagged / (len(lines) or 1))


def _split(line: str, delimiter: str, quote: str | None) -> list[str]:
    """Quotes are tokens in CoNLL's own forms. Only a doubled one is surely a spreadsheet's."""
    quote = quote or ("none" if delimiter in "\t " else '"')
    fields = re.split("[ \t]+", line.strip(" \t")) if delimiter == " " else line.split(delimiter)
    if quote != "none" and quote in line and len(delimiter) == 1:
        with suppress(csv.Error):
            fields = next(csv.reader([line], delimiter=delimiter, quotechar=quote, strict=True))
    if line.startswith(2 * delimiter) and delimiter in ",;|" and any(fields):
        fields[:2] = [delimiter]  # The token is the delimiter itself.
    return ['"' if field == '""""' else field for field in fields]


def _find_header(lines: Sequence[Line], width: int, options: ReadOptions) -> Line:
    for number, fields in lines[: 0 if options.header is False else 5]:
        names = {field.casefold() for field in fields}
        asked = options.column_names and options.column_names <= names
        usual = TOKEN_NAMES & names and any(map(_TAG_NAME.fullmatch, names))
        if options.header or (len(fields) == width and (asked or usual)):
            return number, [*fields, *[""] * width][:width]
    return -1, [""] * width
