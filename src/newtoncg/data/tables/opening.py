"""Opening a table in any format."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from newtoncg.data import source
from newtoncg.data.names import FASTTEXT_PREFIX, TEXT_ROLES, is_name, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.delimited import look_ahead, read_delimited
from newtoncg.data.tables.formats import guess_format
from newtoncg.data.tables.header import shape_table
from newtoncg.data.tables.json_text import read_json, read_json_lines
from newtoncg.data.tables.parquet import parquet_records
from newtoncg.data.tables.records import tabulate
from newtoncg.data.tables.rows import SAMPLE, Table, peek
from newtoncg.data.tables.workbook import read_workbook
from newtoncg.errors import InputError

_READERS = {"csv": read_delimited, "jsonl": read_json_lines, "json": read_json}
_BINARY = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as plain xlsx or CSV",
    rb"%PDF-|\{\\rtf": "a PDF or RTF document. Save the data as CSV",
    rb"\(\xb5/\xfd": "a Zstandard archive. Unpack it first",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7-Zip or RAR archive. Unpack it first",
    rb"(?s).{257}ustar[ \0]": "a tar archive. Unpack it first",
    rb"SQLite format": "a database. Export the table as CSV",
}
# A label is a whole word, apart from a comma that closes it or joins it to the next.
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S*[^\s,;])(?: ?[,;]+(?!\S))?")
_FASTTEXT_COMMA = re.compile(f"[,;](?={FASTTEXT_PREFIX})")
_FENCE = re.compile(r"```\w*\s*")


@contextmanager
def open_table(
    path: Path | None, options: ReadOptions, labels: Collection[str] = (), *, columns: bool = True
) -> Iterator[Table]:
    """Open a file, or standard input for `None`, as a table whose rows are read on demand.

    `labels` are values known to be data, not headings. Unless the file must have `columns`, one
    without clear structure is read as plain lines.
    """
    name, known = source.name_of(path), {label.casefold() for label in labels}
    with source.open_bytes(path) as file:
        start, format = file.peek(16), options.format
        if format == "xlsx" or start.startswith(source.XLSX):
            table = read_workbook(source.seekable(file), name, options)
        elif format == "parquet" or start.startswith(source.PARQUET):
            records = enumerate(parquet_records(source.seekable(file), name, known), 1)
            table = tabulate(records, name, "parquet", "row", options)
        else:
            head, lines = peek(text_lines(file, name, options), 1)
            if not (format or path or columns or _announces_table("".join(head), options)):
                format = "lines"  # A pipe is answered as it goes, so its first line decides.
            if not format:
                head = look_ahead(islice(lines, SAMPLE))
                format = guess_format(head, name, options, known, columns=columns)
                lines = chain(head, lines)
            read = _READERS.get(format, partial(_plain, format))
            table = read(lines, (options.skip_rows or 0) + 1, name, options)
        if start.startswith(tuple(source.BOMS)):
            table.layout["byte_order_mark"] = True
        yield table if table.names else shape_table(table, options, known)


def text_lines(file: io.BufferedReader, name: str, options: ReadOptions) -> Iterator[str]:
    """Return the lines of a file below `--skip-rows`, unless it is plainly not text."""
    if kinds := [kind for magic, kind in _BINARY.items() if re.match(magic, file.peek(300))]:
        raise InputError(f"{name} is {kinds[0]}.")
    head, lines = peek(source.decoded_lines(file, name, options.encoding), 1)
    if head and _FENCE.fullmatch(head[0]):  # copied from Markdown
        lines = ("" if _FENCE.fullmatch(line) else line for line in lines)
    return islice(lines, options.skip_rows, None)


def _plain(form: str, lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return each line as a text, less its `__label__` words or the label that starts it."""
    cells: Iterator[list[Any]] = ([line] for line in lines)
    if form == "fasttext":
        parts = (_FASTTEXT_LABEL.split(_FASTTEXT_COMMA.sub(" ", line)) for line in lines)
        cells = ([part[1::2], "".join(part[::2]).strip()] for part in parts)
    elif form == "label-text":
        cells = ([*line.split(maxsplit=1), "", ""][:2] for line in lines)
    top, rows = peek(enumerate(cells, start), int(form == "label-text"))
    if options.header or (options.header is None and top and top[0][1][0].lower() == "label"):
        next(rows, None)
    names = ["text"] if form == "lines" else ["label", "text"]
    return Table(name, names, rows, {"format": form}, own_names=False)


def _announces_table(line: str, options: ReadOptions) -> bool:
    """Whether a flag, or a first line of JSON, fastText or column names, says this is a table."""
    cells = re.split("[\t;|,]", line)
    named = any(role_of(cell) in TEXT_ROLES and " " not in cell for cell in cells)
    header = (named and all(map(is_name, cells))) or options.trained_on.text_among(cells)
    if options.text_column or options.delimiter or options.header or (header and cells[1:]):
        return True
    return line in ("{", "[") or line.startswith(('{"', '[{"', FASTTEXT_PREFIX))
