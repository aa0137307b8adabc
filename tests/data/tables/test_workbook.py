"""Excel workbooks: sheets, cell types and tables that do not start at A1."""

import re
import sys
import zipfile

import openpyxl
import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError

TABLE = [["text", "label"], ["a fine film", 1], ["a dull film", 0.0], [1984, "1"]]


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return workbook


def test_the_table_is_found_among_notes_and_titles(workbook):
    offset = [["Reviews"], [], *([None, *row] for row in TABLE), [None, "no label yet"]]
    offset[3] += [None, "check this"]
    examples = read_examples(workbook(Notes=[["Read me"], ["By", "me"]], Data=offset, Empty=[]))
    assert examples.texts == ["a fine film", "a dull film", "1984"]
    assert examples.labels == ["1", "0", "1"]
    assert examples.skipped == [(7, "no label")]


def test_several_tables_need_the_flag(workbook):
    path = workbook(train=TABLE, test=TABLE[:3])
    with pytest.raises(InputError, match="--sheet: 1 'train', 2 'test'"):
        read_examples(path)
    assert len(read_examples(path, ReadOptions(sheet="TEST"))) == 2
    assert len(read_examples(path, ReadOptions(sheet="1"))) == 3
    with pytest.raises(InputError, match="no sheet 'dev'"):
        read_examples(path, ReadOptions(sheet="dev"))


def test_a_second_label_in_the_next_cell_is_refused(workbook):
    rows = [["text", "label"], *[["one", "a"], ["two", "b"]] * 3, ["both", "a", "b"]]
    with pytest.raises(InputError, match="row 8: several labels"):
        read_examples(workbook(data=rows))


def test_a_missing_package_gives_the_install_command(workbook, monkeypatch):
    path = workbook(data=TABLE)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r'pip install "\.\[xlsx\]"'):
        read_examples(path)


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in change(parts).items():
            archive.writestr(name, content)
    return path


def test_strict_open_xml(workbook):
    def strict(parts):
        usual = r"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
        parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace(
            "<workbook ", '<workbook conformance="strict" '
        )
        return {n: re.sub(usual, r"purl.oclc.org/ooxml/\1", part) for n, part in parts.items()}

    assert read_examples(rewrite(workbook(data=TABLE), strict)).labels == ["1", "0", "1"]


def test_escapes_in_shared_strings_are_undone_once(workbook):
    def shared(parts):
        sheet, types = "xl/worksheets/sheet1.xml", "[Content_Types].xml"
        parts[sheet] = parts[sheet].replace(
            '"inlineStr"><is><t>a fine film</t></is>', '"s"><v>0</v>'
        )
        parts[types] = parts[types].replace(
            "</Types>",
            f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>',
        )
        text = "a_x005F_x0020_b_x0020_c _xD83D__xDE00_"
        strings = f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>{text}</t></si></sst>'
        return {**parts, "xl/sharedStrings.xml": strings}

    assert read_examples(rewrite(workbook(data=TABLE), shared)).texts[0] == "a_x0020_b c 😀"
