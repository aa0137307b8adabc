"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from newtoncg.data.extras import missing_extra
from newtoncg.data.limits import check_unpacked
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import Row, Table, as_text, find_position
from newtoncg.errors import InputError


def read_workbook(file: io.BufferedReader, name: str, options: ReadOptions) -> Table:
    """Return the rows of the sheet that holds the data. Formulas give their last saved values."""
    with _refusing_damage(name):
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        check_unpacked(name, unpacked, file.seek(0, io.SEEK_END))
        try:
            import openpyxl
        except ImportError:
            raise missing_extra("xlsx", "Reading xlsx") from None
        with warnings.catch_warnings(action="ignore"):  # They concern styles, which we do not use.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheet = _choose_sheet(book.worksheets, name, options.sheet)
    rows = islice(_rows(sheet, name), options.skip_rows, None)
    return Table(name, [], rows, {"format": "xlsx", "sheet": sheet.title}, "row")


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(
            f"{name} is not a readable xlsx workbook ({error}). "
            "Unpack it if it is a zip archive; otherwise save it as xlsx or CSV."
        ) from None


def _rows(sheet: Any, name: str) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
    with _refusing_damage(name):
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, [unescape(cell) if isinstance(cell, str) else cell for cell in row]


def _choose_sheet(sheets: list[Any], name: str, wanted: str | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted:
        found = [titles.index(wanted)] if wanted in titles else find_position(wanted, titles)
    else:
        promise = [_promise(sheet, name) for sheet in sheets]
        found = [i for i, value in enumerate(promise) if value == max(promise)]
        found = found if any(promise) else found[:1]
    if len(found) != 1:
        problem = f"has no sheet {wanted!r}" if wanted else "has data on several sheets"
        listing = ", ".join(f"{i} {title!r}" for i, title in enumerate(titles, 1))
        raise InputError(f"{name} {problem}. Choose one with --sheet: {listing}.")
    return sheets[found[0]]


def _promise(sheet: Any, name: str) -> int:
    """Rank a sheet: hidden or empty, notes, a table or list of texts, a table with our headings."""
    top = [[as_text(c) for c in row if c is not None] for _, row in islice(_rows(sheet, name), 30)]
    if sheet.sheet_state != "visible" or not any(top):
        return 0
    wide = sum(len(row) > 1 for row in top)
    roles = [set(map(role_of, row)) for row in top]
    if wide >= 10 or any(row & {*TEXT_ROLES} and row & {*LABEL_ROLES} for row in roles):
        return 3
    return 2 if wide > 1 or sum(map(bool, top)) >= 10 else 1
