"""CSV, TSV and their relatives.

`csv.Sniffer` takes prose for structure and cannot tell that quotes are literal, which costs rows
without an error. So the delimiter and the quoting are decided by what each reading explains.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise, tee
from typing import Any, NamedTuple

from newtoncg.data.limits import MAX_FIELD, field_too_long
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import SAMPLE, Row, Table, is_blank
from newtoncg.errors import InputError

DELIMITERS = "\t;|,"  # The rarer in prose, the earlier: that breaks ties.
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)  # Excel's hint, on the first line
_QUOTING_WINDOW = 4_000_000  # Many characters, because the first telling quote may come late.


class Dialect(NamedTuple):
    """How lines divide into fields, in the words of `csv`. Without `quotechar`, quotes are text."""

    delimiter: str
    quotechar: str | None = None
    skipinitialspace: bool = False
    escapechar: str | None = None

    def split(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        """Yield the fields of each record, taking no more lines than it needs."""
        if self.quotechar is None:
            return (line.split(self.delimiter) for line in lines)
        # This only stops a runaway quote; the limit itself is checked on the texts.
        csv.field_size_limit(max(2 * MAX_FIELD, csv.field_size_limit()))
        return csv.reader((line + "\n" for line in lines), strict=strict, **self._asdict())


def read_delimited(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return the records in `lines`, the first of which is line `start` of the file."""
    head = look_ahead(lines, _QUOTING_WINDOW)
    if head and (hint := SEPARATOR_LINE.fullmatch(head[0])):
        head, start, delimiter = head[1:], start + 1, options.delimiter or hint[1]
    else:
        delimiter, _ = guess_delimiter(look_ahead(islice(head, SAMPLE)), options, name)
    dialect = _guess_quoting("\n".join(head), delimiter, options)
    layout = {"format": "csv", "delimiter": delimiter, "quote": dialect.quotechar or "none"}
    return Table(name, [], _records(chain(head, lines), start, name, dialect), layout)


def look_ahead(lines: Iterator[str], size: int = 200_000) -> list[str]:
    """Take lines until they hold `size` characters, but no fewer than a guess needs."""
    head = []
    for line in lines:
        head.append(line)
        if (size := size - len(line) - 1) < (0 if len(head) >= 50 else -_QUOTING_WINDOW):
            break
    return head


def open_quote(place: str) -> InputError:
    """Return the error for a quoted field that takes in the rows after its own."""
    return InputError(
        f"{place}: a quote opens here and is not closed at the field's end. Close it, or pass "
        "--quote none if quotes are ordinary text, or --quote '\"' if the field has several lines."
    )


def _records(lines: Iterator[str], start: int, name: str, dialect: Dialect) -> Iterator[Row]:
    lines, copies = tee(lines)
    reader: Any = dialect.split(lines, strict=True)
    quote, delimiter = re.escape(str(dialect.quotechar)), re.escape(dialect.delimiter)
    done = 0
    for first in copies:
        try:
            yield start + done, next(reader)
        except csv.Error as error:
            if "limit" in str(error):
                raise field_too_long(f"{name}, line {start + done}") from None
            if reader.line_num > done + 1 or first.count(str(dialect.quotechar)) % 2:
                raise open_quote(f"{name}, line {start + done}") from None
            # The quotes pair up but break CSV's rules, as in `"Great" film,pos`.
            field = f"(?: *{quote}(.*?){quote} *|([^{delimiter}]*)){delimiter}"
            yield start + done, list(map("".join, re.findall(field, first + dialect.delimiter)))
        done += 1 + len(list(islice(copies, getattr(reader, "line_num", done + 1) - done - 1)))


def guess_delimiter(
    lines: list[str], options: ReadOptions, name: str | None = None
) -> tuple[str, list[list[str]]]:
    """Return the delimiter that divides the most lines most evenly, and the rows that it gives.

    Given the file's `name`, it refuses two delimiters that find classes at opposite ends.
    """
    lines, rows = [line[:MAX_FIELD] for line in lines], {}
    for mark in [options.delimiter] if options.delimiter else DELIMITERS:
        records = _guess_quoting("\n".join(lines), mark, options).split(lines)
        rows[mark] = [row for row in records if not is_blank(row)]
    best = max(rows, key=lambda mark: _regularity(rows[mark]))
    if (share := divided_share(rows[best])) <= 0.5:
        return rows.popitem()  # One column, which spreadsheets quote as they would with commas.
    # Every text may hold `|` or `;`, as page titles do. Tabs are never prose.
    doubts = {
        mark: _doubts(mark, its)
        for mark, its in {best: rows[best], **rows}.items()
        if mark == best or ("\t" not in (best, mark) and divided_share(its) >= 0.95 * share)
        if len(its[0]) > 1 or len(rows[best][0]) == 1
    }
    if name and {edge for *_, edge in doubts.values()} >= {0, -1}:
        choice = " or ".join(map(repr, doubts))
        raise InputError(f"{name}: {choice} could divide the columns. Say which with --delimiter.")
    return (best := min(doubts, key=doubts.__getitem__)), rows[best]


def _doubts(delimiter: str, rows: list[list[str]]) -> tuple[bool, float, int, int]:
    """Rank a delimiter: by standing in prose or numbers, then by the classes that it cuts off.

    Those should be few and short. Last comes their column: 0, -1, or 1 if there is none.
    """
    cuts = [[a[-1:] + b[:1] for a, b in pairwise(row)] for row in rows]
    decimal = delimiter == "," and 2 * sum(all(map(str.isdigit, row)) for row in cuts) > len(rows)
    prose = decimal or not is_tight(rows)
    edges = {edge: {row[edge] for row in rows} for edge in (0, -1) if not prose}
    found = ((prose, len(cells), sum(map(len, cells)), edge) for edge, cells in edges.items())
    return min((f for f in found if 1 < f[1] < 0.75 * len(rows)), default=(prose, math.inf, 0, 1))


def is_tight(rows: list[list[str]]) -> bool:
    """Whether most rows have a delimiter that no space follows, as one does in prose."""
    return 2 * sum(any(not cell.startswith(" ") for cell in row[1:]) for row in rows) > len(rows)


def divided_share(rows: list[list[str]]) -> float:
    """Return the share of rows that have more than one field."""
    return sum(len(row) > 1 for row in rows) / max(len(rows), 1)


def _regularity(rows: list[list[str]]) -> float:
    even = max(Counter(len(row) for row in rows if row[1:]).values(), default=0)
    # A true delimiter is on the first line too, be that a header; one from prose seldom is.
    return 2 * divided_share(rows) + even / max(len(rows), 1) + 0.1 * divided_share(rows[:1])


def _guess_quoting(text: str, delimiter: str, options: ReadOptions) -> Dialect:
    """Return the dialect whose quoted fields account for the quotes in `text`, if any does."""
    if options.quote == "none" or len(delimiter) > 1:
        return Dialect(delimiter)
    best = usual = Dialect(delimiter, options.quote or '"')
    rivals = {f"{delimiter} {usual.quotechar}": usual._replace(skipinitialspace=True)}
    if not options.quote:
        rivals['\\"'] = usual._replace(escapechar="\\")
        rivals[f"{delimiter}'"] = rivals[f"'{delimiter}"] = Dialect(delimiter, "'")
    fields, strays = _count_quotes(text, usual)
    for rival in [rival for sign, rival in rivals.items() if sign in text]:
        its_fields, its_strays = _count_quotes(text, rival)
        if its_fields - its_strays > max(0, fields - strays):
            best, fields, strays = rival, its_fields, its_strays
    # Commas force people to quote, so a few quoted fields are proof. Tabs do not, and many
    # programs write them with no quoting at all; a doubled quote shows that this one had some.
    needed = strays * (3 if delimiter == "\t" and '""' not in text else 0.25)
    return best if options.quote or fields >= needed else Dialect(delimiter)


def _count_quotes(text: str, dialect: Dialect) -> tuple[int, int]:
    """Count the properly quoted fields, and the lines with a quote that belongs to none."""
    quote, edge = re.escape(dialect.quotechar or ""), f"[^{re.escape(dialect.delimiter)}\n]"
    opening = f"(?<!{edge}) *+{quote}" if dialect.skipinitialspace else f"{quote}(?<!{edge}.)"
    if dialect.delimiter == "\t":  # A field that takes in both a tab and a line end ate a row.
        opening += f"(?![^{quote}\t\n]*+\t[^{quote}\n]*+\n)"
    inside = rf"[^{quote}\\]++|\\." if dialect.escapechar else f"[^{quote}]++|{quote}{quote}"
    rest, fields = re.subn(f"(?s){opening}(?:{inside})*+{quote} *+(?!{edge})", "", text)
    return fields, len(re.findall(f"{quote}.*", rest))
