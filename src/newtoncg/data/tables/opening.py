"""Opening a table in any format."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from newtoncg.data.names import FASTTEXT_PREFIX, TEXT_ROLES, is_name, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.source import decoded_lines, name_of, open_bytes, seekable
from newtoncg.data.tables.delimited import look_ahead, read_delimited
from newtoncg.data.tables.dialect import DELIMITERS
from newtoncg.data.tables.foreign import refuse_binary
from newtoncg.data.tables.formats import guess_format
from newtoncg.data.tables.json_text import read_json, read_json_lines
from newtoncg.data.tables.lines import read_fasttext, read_label_text, read_lines
from newtoncg.data.tables.parquet import read_parquet
from newtoncg.data.tables.rows import SAMPLE, Table, as_text, peek
from newtoncg.data.tables.shape import shape_table
from newtoncg.data.tables.workbook import read_workbook
from newtoncg.data.verdicts import are_verdicts, may_hold_verdicts
from newtoncg.errors import InputError

_TEXT_READERS = {
    "csv": read_delimited,
    "jsonl": read_json_lines,
    "json": read_json,
    "fasttext": read_fasttext,
    "label-text": read_label_text,
    "lines": read_lines,
}
_FENCE = re.compile(r"```\w*\s*")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@contextmanager
def open_table(
    path: Path | None, options: ReadOptions, labels: Collection[str] = (), *, labelled: bool = True
) -> Iterator[Table]:
    """Open a file, or standard input for `None`, as a table whose rows are read on demand.

    `labels` are values known to be data, not headings. Unless the file must be `labelled`, one
    without clear structure is read as a single column of lines.
    """
    name, known = name_of(path), {label.casefold() for label in labels}
    with open_bytes(path) as file:
        start = file.peek(16)
        if options.format == "xlsx" or start.startswith(b"PK\x03\x04"):
            table = read_workbook(seekable(file), name, options)
        elif options.format == "parquet" or start.startswith(b"PAR1\x15"):
            table = read_parquet(seekable(file), name, options, known)
        else:
            table = _read_text(file, path, options, known, labelled)
        if start.startswith(_BOMS):
            table.layout["byte_order_mark"] = True
        yield _with_verdicts(table if table.names else shape_table(table, options, known))


def _with_verdicts(table: Table) -> Table:
    """Find the columns in which an annotator accepts or rejects each row."""
    named = [i for i, name in enumerate(table.names) if may_hold_verdicts(name)]
    head, rows = peek(table.rows, SAMPLE if named else 0)
    found = (i for i in named if are_verdicts(table.names[i], [as_text(c[i]) for _, c in head]))
    return replace(table, rows=rows, verdicts=tuple(found))


def _read_text(
    file: io.BufferedReader,
    path: Path | None,
    options: ReadOptions,
    known: set[str],
    labelled: bool,
) -> Table:
    name, start = name_of(path), (options.skip_rows or 0) + 1
    lines = islice(_text_lines(file, name, options), start - 1, None)
    head = list(islice(lines, 1))
    format = options.format
    if not (format or path or labelled or _announces_table(head, options)):
        format = "lines"  # A pipe gets its answers as it goes, so it is judged by its first line.
    if not format:
        head = look_ahead(islice(chain(head, lines), SAMPLE))
        format = guess_format(head, name, options, known, labelled=labelled)
    return _TEXT_READERS[format](chain(head, lines), start, name, options)


def _text_lines(file: io.BufferedReader, name: str, options: ReadOptions) -> Iterator[str]:
    """Return the lines of a file, unless it is plainly not text."""
    refuse_binary(file.peek(300), name)
    encoding = options.encoding
    decoded = decoded_lines(file, name, encoding, stray_cr=options.translating)
    # Files that were joined each bring a byte-order mark.
    head, lines = peek((line.lstrip("\ufeff") for line in decoded), 1)
    if head and head[0].strip("\0").count("\0") > len(head[0]) / 4:
        raise InputError(
            f"{name} is full of NUL bytes, so it is not {encoding} text. "
            "If it is UTF-16 without a byte-order mark, pass --encoding utf-16-le."
        )
    if head and _FENCE.fullmatch(head[0]):  # copied from Markdown
        return ("" if _FENCE.fullmatch(line) else line for line in lines)
    return lines


def _announces_table(head: list[str], options: ReadOptions) -> bool:
    """Whether a flag, or a first line of JSON, fastText or column names, says this is a table."""
    if options.text_column or options.delimiter or options.header:
        return True
    line = "".join(head)
    cells = line.translate(dict.fromkeys(map(ord, DELIMITERS), ",")).split(",")
    named = any(role_of(cell) in TEXT_ROLES and " " not in cell for cell in cells)
    usual = named and all(map(is_name, cells))
    header = len(cells) > 1 and (usual or options.trained_on.text_among(cells))
    return header or line in ("{", "[") or line.startswith(('{"', '[{"', FASTTEXT_PREFIX))
