"""Writing a table for people to open, such that no cell becomes a formula."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import date, time, timedelta
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path
from tempfile import gettempdir
from typing import Any, BinaryIO

from newtoncg.data.tables.rows import as_text, is_list_of
from newtoncg.errors import InputError, missing_extra

Rows = Iterable[Sequence[object]]
Writer = Callable[[BinaryIO, Sequence[str], Rows], None]

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"\s*[-+][\d.,]+([eE][-+]?\d+)?")
# What XML cannot hold, and the start of a text that looks like the escape for it.
_ESCAPED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_SHEET_ROWS, _CELL_LENGTH = 1_048_576, 32_767  # Excel's limits


def table_writer(path: Path, layout: Mapping[str, object]) -> Writer:
    """Return the writer for the path's suffix, so that a bad name fails before any row is scored.

    CSV keeps the delimiter and the byte-order mark of the input's `layout`: Excel goes by them.
    """
    suffix, delimiter = path.suffix.lower(), str(layout.get("delimiter"))
    delimiter = "\t" if suffix == ".tsv" else delimiter if delimiter in (";", "|") else ","
    encoding = "utf-8-sig" if layout.get("byte_order_mark") else "utf-8"

    def delimited(file: BinaryIO, columns: Sequence[str], rows: Rows) -> None:
        writer = csv.writer(codecs.getwriter(encoding)(file), delimiter=delimiter)
        writer.writerows(map(_defused, map(_flat, row)) for row in chain([columns], rows))

    writers: dict[str, Writer] = {".csv": delimited, ".tsv": delimited, ".jsonl": _write_json_lines}
    writers |= {".xlsx": _write_workbook, ".parquet": _write_parquet}
    if suffix not in writers:
        raise InputError(
            f"{path}: the name must end in one of {', '.join(writers)}. For plain lines, leave "
            "out --out and redirect the output with >."
        )
    package = {".xlsx": "openpyxl", ".parquet": "pyarrow"}.get(suffix)
    if package and not find_spec(package):
        raise missing_extra(suffix[1:], f"Writing {path}")
    return lambda file, columns, rows: writers[suffix](file, _distinct(columns), rows)


def _distinct(columns: Sequence[str]) -> list[str]:
    """Number the names that come again: `label`, `label_2`."""
    names: list[str] = []
    for column in columns:
        numbered = (name for n in count(2) if (name := f"{column}_{n}") not in columns)
        names.append(next(name for name in chain([column], numbered) if name not in names))
    return names


def _flat(cell: object) -> str:
    """Return a cell as text, in which a list stays a list."""
    if isinstance(cell, list) and (len(cell) > 1 or is_list_of(cell, dict | list)):
        return json.dumps(cell, ensure_ascii=False, default=as_text)
    return as_text(cell)


def _defused(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _write_json_lines(file: BinaryIO, columns: Sequence[str], rows: Rows) -> None:
    for row in rows:
        record = json.dumps(dict(zip(columns, row, strict=True)), default=as_text)
        strict = json.loads(record, parse_constant=lambda _: None)
        file.write(json.dumps(strict, ensure_ascii=False).encode() + b"\n")


def _write_workbook(file: BinaryIO, columns: Sequence[str], rows: Rows) -> None:
    from openpyxl import Workbook

    book, packed = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()
    try:
        with closing(sheet):
            for number, row in enumerate(chain([columns], rows), 1):
                if number > _SHEET_ROWS:
                    raise InputError(f"A sheet holds {_SHEET_ROWS:,} rows at most. Write .csv.")
                sheet.append([_sheet_cell(sheet, value, number) for value in row])
    except Exception as error:
        if not type(error).__module__.startswith("lxml"):  # which openpyxl uses if it is there
            raise
        raise OSError(f"cannot write the sheet's draft in {gettempdir()} ({error})") from error
    book.save(packed)  # A zip archive that fails on a disk fails again when it is collected.
    file.write(packed.getbuffer())


def _sheet_cell(sheet: Any, value: object, row: int) -> object:
    """Return numbers and dates as they are, and all else in a cell whose type is text."""
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):
        return value
    if isinstance(value, int | float) and abs(value) < 1e15:  # Excel rounds longer ids.
        return value
    text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", _flat(value))
    if len(text) > _CELL_LENGTH:
        raise InputError(
            f"Row {row} has a text longer than the {_CELL_LENGTH:,} characters that an xlsx cell "
            "holds. Write .csv instead."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell if text else None


def _write_parquet(file: BinaryIO, columns: Sequence[str], rows: Rows) -> None:
    """Gather the whole table first, because a column's type depends on all its cells."""
    import pyarrow
    import pyarrow.parquet

    def typed(cells: list[object]) -> Any:
        with suppress(pyarrow.ArrowException, OverflowError):
            array = pyarrow.array(cells)
            if "struct<>" not in str(array.type):  # Parquet cannot hold an empty object.
                return array
        return pyarrow.array(list(map(_flat, cells)))

    table = list(rows)
    arrays = {name: typed([row[i] for row in table]) for i, name in enumerate(columns)}
    pyarrow.parquet.write_table(pyarrow.table(arrays), file)
