"""Opening a table in any format."""

import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from newtoncg.data import source
from newtoncg.data.names import FASTTEXT_PREFIX, TEXT_ROLES, is_name, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.delimited import look_ahead, read_delimited
from newtoncg.data.tables.foreign import refuse_binary
from newtoncg.data.tables.formats import guess_format
from newtoncg.data.tables.json_text import read_json, read_json_lines
from newtoncg.data.tables.lines import read_fasttext, read_label_text, read_lines
from newtoncg.data.tables.parquet import read_parquet
from newtoncg.data.tables.rows import SAMPLE, Table, peek
from newtoncg.data.tables.shape import shape_table
from newtoncg.data.tables.workbook import read_workbook

_TEXT_READERS = {
    "csv": read_delimited,
    "jsonl": read_json_lines,
    "json": read_json,
    "fasttext": read_fasttext,
    "label-text": read_label_text,
    "lines": read_lines,
}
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
            table = read_parquet(source.seekable(file), name, options, known)
        else:
            head, lines = peek(text_lines(file, name, options), 1)
            if not (format or path or columns or _announces_table("".join(head), options)):
                format = "lines"  # A pipe is answered as it goes, so its first line decides.
            if not format:
                head = look_ahead(islice(lines, SAMPLE))
                format = guess_format(head, name, options, known, columns=columns)
                lines = chain(head, lines)
            table = _TEXT_READERS[format](lines, (options.skip_rows or 0) + 1, name, options)
        if start.startswith(tuple(source.BOMS)):
            table.layout["byte_order_mark"] = True
        yield table if table.names else shape_table(table, options, known)


def text_lines(file: io.BufferedReader, name: str, options: ReadOptions) -> Iterator[str]:
    """Return the lines of a file below `--skip-rows`, unless it is plainly not text."""
    refuse_binary(file.peek(300), name)
    head, lines = peek(source.decoded_lines(file, name, options.encoding), 1)
    if head and _FENCE.fullmatch(head[0]):  # copied from Markdown
        lines = ("" if _FENCE.fullmatch(line) else line for line in lines)
    return islice(lines, options.skip_rows, None)


def _announces_table(line: str, options: ReadOptions) -> bool:
    """Whether a flag, or a first line of JSON, fastText or column names, says this is a table."""
    cells = re.split("[\t;|,]", line)
    named = any(role_of(cell) in TEXT_ROLES and " " not in cell for cell in cells)
    header = (named and all(map(is_name, cells))) or options.trained_on.text_among(cells)
    if options.text_column or options.delimiter or options.header or (header and cells[1:]):
        return True
    return line in ("{", "[") or line.startswith(('{"', '[{"', FASTTEXT_PREFIX))
