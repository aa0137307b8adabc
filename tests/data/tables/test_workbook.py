"""Excel workbooks: sheets, cell types and tables that do not start at A1."""

import sys

import openpyxl
import pytest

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
