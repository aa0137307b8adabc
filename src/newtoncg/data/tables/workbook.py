"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from newtoncg.data.limits import check_unpacked
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import Row, Table, choose_sheet
from newtoncg.errors import InputError, missing_extra

_RESPELLINGS = {
    # Strict Open XML differs from the usual kind in its namespaces, which openpyxl does not know.
    b"purl.oclc.org/ooxml/spreadsheetml/": b"schemas.openxmlformats.org/spreadsheetml/2006/",
    b"purl.oclc.org/ooxml/officeDocument/": b"schemas.openxmlformats.org/officeDocument/2006/",
    # openpyxl undoes this escape of `_` too early, so that `_x0020_` would be unescaped twice.
    b"_x005F_": b"_x005f_",
}


def read_workbook(file: io.BufferedReader, name: str, options: ReadOptions) -> Table:
    """Return the rows of the sheet that holds the data. Formulas give their last saved values."""
    with _refusing_damage(name):
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        check_unpacked(name, unpacked, file.seek(0, io.SEEK_END))
        try:
            from openpyxl import load_workbook
        except ImportError:
            raise missing_extra("xlsx", "Reading xlsx") from None
        with warnings.catch_warnings(action="ignore"):  # They concern styles, which we do not use.
            book = load_workbook(_respelled(file), read_only=True, data_only=True, keep_links=False)
        sheet = _choose_sheet(book.worksheets, name, options.sheet)
    rows = islice(_rows(sheet, name), options.skip_rows, None)
    return Table(name, [], rows, {"format": "xlsx", "sheet": sheet.title}, "row")


def _respelled(file: io.BufferedReader) -> IO[bytes]:
    """Return the workbook, or a copy of it if openpyxl would misread its spelling."""
    archive, copy = zipfile.ZipFile(file), io.BytesIO()
    telling = [n for n in archive.namelist() if n.endswith(("workbook.xml", "sharedStrings.xml"))]
    if not any(old in content for content in map(archive.read, telling) for old in _RESPELLINGS):
        return file
    with zipfile.ZipFile(copy, "w") as target:
        for entry in archive.namelist():
            content = archive.read(entry)
            for old, new in _RESPELLINGS.items():
                content = content.replace(old, new)
            target.writestr(entry, content)
    return copy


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

    def plain(text: str) -> str:  # Escapes such as `_x000D_` count in UTF-16: an emoji takes two.
        return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
    with _refusing_damage(name):
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            yield number, [plain(cell) if isinstance(cell, str) else cell for cell in row]


def _choose_sheet(sheets: list[Any], name: str, wanted: str | None) -> Any:
    """Take the one visible sheet that holds more than a few notes, or else ask."""
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    size = {s: sum(len(r) - r.count(None) for _, r in islice(_rows(s, name), 30)) for s in visible}
    found = [s for s in size if size[s] > 5] or list(filter(size.get, size)) or sheets[:1]
    if len(found) == 1 and not wanted:
        return found[0]
    return sheets[choose_sheet(name, [sheet.title for sheet in sheets], wanted, "sheet")]
