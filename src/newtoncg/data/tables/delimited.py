"""CSV, TSV and their relatives."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from newtoncg.data.limits import field_too_long
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.dialect import Dialect, guess_delimiter, guess_quoting
from newtoncg.data.tables.rows import SAMPLE, Row, Table
from newtoncg.errors import InputError

SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)  # Excel's hint, on the first line

_DELIMITER_WINDOW = 200_000  # characters
_QUOTING_WINDOW = 4_000_000  # Wider, because the first telling quote may come late.


def look_ahead(lines: Iterator[str], size: int = _DELIMITER_WINDOW) -> list[str]:
    """Take lines until they hold `size` characters, but no fewer than a guess needs."""
    head = []
    for line in lines:
        head.append(line)
        size -= len(line) + 1
        if size < 0 and (len(head) >= 50 or size < -_QUOTING_WINDOW):
            break
    return head


def read_delimited(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return the records in `lines`, the first of which is line `start` of the file."""
    head = look_ahead(lines, _QUOTING_WINDOW)
    if head and (hint := SEPARATOR_LINE.fullmatch(head[0])):
        head, start, delimiter = head[1:], start + 1, options.delimiter or hint[1]
    else:
        delimiter, _ = guess_delimiter(look_ahead(islice(head, SAMPLE)), options, name)
    dialect = guess_quoting("\n".join(head), delimiter, options)
    layout = {"format": "csv", "delimiter": delimiter, "quote": dialect.quote or "none"}
    return Table(name, [], _records(chain(head, lines), start, name, dialect), layout)


def open_quote(place: str) -> InputError:
    """Return the error for a quoted field that takes in the rows after its own."""
    return InputError(
        f"{place}: a quote opens here and is not closed at the field's end. Close it, or pass "
        "--quote none if quotes are ordinary text, or --quote '\"' if the field has several lines."
    )


def _records(lines: Iterator[str], start: int, name: str, dialect: Dialect) -> Iterator[Row]:
    taken: deque[str] = deque()  # the lines of the record in hand

    def feed() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = dialect.split(feed(), strict=True)
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "limit" in str(error):
                raise field_too_long(f"{name}, line {start}") from None
            if len(taken) > 1 or taken[0].count(str(dialect.quote)) % 2:
                raise open_quote(f"{name}, line {start}") from None
            cells = _split_as_typed(taken[0], dialect)
        yield start, cells
        start += len(taken)
        taken.clear()


def _split_as_typed(line: str, dialect: Dialect) -> list[str]:
    """Split a line whose quotes pair up but break CSV's rules, as in `"Great" film,pos`."""
    quote, delimiter = re.escape(str(dialect.quote)), re.escape(dialect.delimiter)
    field = f"(?: *{quote}(.*?){quote} *|([^{delimiter}]*)){delimiter}"
    return [quoted or bare for quoted, bare in re.findall(field, line + dialect.delimiter)]
