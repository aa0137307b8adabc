"""Working out the delimiter and the quoting of a text table.

`csv.Sniffer` takes prose for structure and cannot tell that quotes are literal, which costs rows
without an error. So both are decided here, by counting what each reading explains.
"""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from newtoncg.data.limits import MAX_FIELD
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import is_blank
from newtoncg.errors import InputError

DELIMITERS = "\t;|,"  # The rarer in prose, the earlier: that breaks ties.


@dataclass(frozen=True)
class Dialect:
    """How lines divide into fields. Without `quote`, quotes are ordinary text."""

    delimiter: str
    quote: str | None = None
    spaced: bool = False  # a space may stand before an opening quote
    backslash: bool = False  # a quote inside a field is written \" and not ""

    def split(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        """Yield the fields of each record, taking no more lines than it needs."""
        if self.quote is None:
            return (line.split(self.delimiter) for line in lines)
        # This only stops a runaway quote; the limit itself is checked on the texts.
        csv.field_size_limit(max(2 * MAX_FIELD, csv.field_size_limit()))
        return csv.reader(
            (line + "\n" for line in lines),
            delimiter=self.delimiter,
            quotechar=self.quote,
            skipinitialspace=self.spaced,
            escapechar="\\" if self.backslash else None,
            strict=strict,
        )


def guess_delimiter(
    lines: list[str], options: ReadOptions, name: str | None = None
) -> tuple[str, list[list[str]]]:
    """Return the delimiter that divides the most lines most evenly, and the rows that it gives.

    Given the file's `name`, it refuses two delimiters that find classes at opposite ends.
    """
    lines = [line[:MAX_FIELD] for line in lines]
    text = "\n".join(lines)
    readings = []
    for delimiter in [options.delimiter] if options.delimiter else DELIMITERS:
        records = guess_quoting(text, delimiter, options).split(lines)
        readings.append((delimiter, [row for row in records if not is_blank(row)]))
    delimiter, rows = max(readings, key=lambda reading: _regularity(reading[1]))
    if divided_share(rows) <= 0.5:
        return readings[-1]  # One column, which spreadsheets quote as they would with commas.
    # Every text may hold `|` or `;`, as page titles do. Tabs are never prose.
    rivals = [(delimiter, rows)] + [
        (other, its)
        for other, its in readings
        if "\t" not in (delimiter, other) and divided_share(its) >= 0.95 * divided_share(rows)
        if len(its[0]) > 1 or len(rows[0]) == 1
    ]
    doubts = [_doubts(*rival) for rival in rivals]
    if name and len({edge for *_, edge in doubts} - {1}) > 1:
        choice = " or ".join(repr(other) for other, _ in rivals)
        raise InputError(f"{name}: {choice} could divide the columns. Say which with --delimiter.")
    return rivals[doubts.index(min(doubts))]


def is_tight(rows: list[list[str]]) -> bool:
    """Whether most rows have a delimiter that no space follows, as one does in prose."""
    return 2 * sum(any(not cell.startswith(" ") for cell in row[1:]) for row in rows) > len(rows)


def _doubts(delimiter: str, rows: list[list[str]]) -> tuple[bool, float, int, int]:
    """Return what speaks against a delimiter, the weightiest first.

    That is whether it stands in prose or numbers, and how many and how long the classes are that
    it cuts off. Last comes their column: 0, -1, or 1 if there is none.
    """
    cuts = [[a[-1:] + b[:1] for a, b in pairwise(row)] for row in rows]
    decimal = delimiter == "," and 2 * sum(all(map(str.isdigit, row)) for row in cuts) > len(rows)
    prose = decimal or not is_tight(rows)
    edges = {edge: {row[edge] for row in rows} for edge in (0, -1) if not prose}
    found = ((prose, len(c), sum(map(len, c)), edge) for edge, c in edges.items())
    return min((f for f in found if 1 < f[1] < 0.75 * len(rows)), default=(prose, math.inf, 0, 1))


def divided_share(rows: list[list[str]]) -> float:
    """Return the share of rows that have more than one field."""
    return sum(len(row) > 1 for row in rows) / max(len(rows), 1)


def _regularity(rows: list[list[str]]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    even_share = max(widths.values(), default=0) / max(len(rows), 1)
    # A true delimiter is on the first line too, be that a header; one from prose seldom is.
    return 2 * divided_share(rows) + even_share + 0.1 * divided_share(rows[:1])


def guess_quoting(text: str, delimiter: str, options: ReadOptions) -> Dialect:
    """Return the dialect whose quoted fields account for the quotes in `text`, if any does."""
    if options.quote == "none" or len(delimiter) > 1:
        return Dialect(delimiter)
    usual = Dialect(delimiter, options.quote or '"')
    rivals = [replace(usual, spaced=True)] if f"{delimiter} {usual.quote}" in text else []
    if not options.quote and '\\"' in text:
        rivals.append(replace(usual, backslash=True))
    if not options.quote and (f"{delimiter}'" in text or f"'{delimiter}" in text):
        rivals.append(replace(usual, quote="'"))
    best, (fields, strays) = usual, _count_quotes(text, usual)
    for rival in rivals:
        its_fields, its_strays = _count_quotes(text, rival)
        if its_fields > its_strays and its_fields - its_strays > fields - strays:
            best, fields, strays = rival, its_fields, its_strays
    # Commas force people to quote, so a few quoted fields are proof. Tabs do not, and many
    # programs write them with no quoting at all; a doubled quote shows that this one had some.
    needed = strays * (3 if delimiter == "\t" and '""' not in text else 0.25)
    return best if options.quote or fields >= needed else Dialect(delimiter)


def _count_quotes(text: str, dialect: Dialect) -> tuple[int, int]:
    """Count the properly quoted fields, and the lines with a quote that belongs to none."""
    quote, edge = re.escape(dialect.quote or ""), f"[^{re.escape(dialect.delimiter)}\n]"
    opening = f"(?<!{edge}) *+{quote}" if dialect.spaced else f"{quote}(?<!{edge}.)"
    if dialect.delimiter == "\t":  # A field that takes in both a tab and a line end ate a row.
        opening += f"(?![^{quote}\t\n]*+\t[^{quote}\n]*+\n)"
    inside = rf"[^{quote}\\]++|\\." if dialect.backslash else f"[^{quote}]++|{quote}{quote}"
    rest, fields = re.subn(
        f"{opening}(?:{inside})*+{quote} *+(?!{edge})", "", text, flags=re.DOTALL
    )
    return fields, len(re.findall(f"{quote}.*", rest))
