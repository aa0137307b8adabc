"""Written tables keep their values, and no cell becomes a formula."""

import csv
import json
import os
import subprocess
import sys
from datetime import datetime

import openpyxl
import pyarrow.parquet
import pytest

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.export import table_writer
from newtoncg.errors import InputError

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]


def write(path, columns, rows):
    with path.open("wb") as file:
        table_writer(path, {})(file, columns, iter(rows))
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".XLSX", ".parquet"])
def test_what_is_written_is_read_back(tmp_path, suffix):
    texts = ['a, "b"\tc', "two\nlines", "café 文本", "", "\x1b[1mbold"]
    texts += ["Order_x0020_Date", "_x005F_x0041_", "_x0041\x01"]
    rows = [[i, text, "a", "b"] for i, text in enumerate(texts)]
    path = write(tmp_path / f"out{suffix}", ["id", "text", "label", "label"], rows)
    inputs = read_inputs(path, ReadOptions())
    assert inputs.columns == ["id", "text", "label", "label_2"]
    assert [item.text for item in inputs.items] == texts


def test_csv_defuses_formulas_but_not_numbers(tmp_path):
    path = write(tmp_path / "out.csv", ["=x"], [[cell] for cell in [*FORMULAS, "-1.5", -2]])
    with path.open(newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=x", *(f"'{cell}" for cell in FORMULAS), "-1.5", "-2"]


def test_xlsx_stores_text_as_text_and_keeps_other_types(tmp_path):
    values = [*FORMULAS, "#N/A", 0.5, datetime(2024, 5, 1)]
    sheet = openpyxl.load_workbook(write(tmp_path / "o.xlsx", ["=x"], [[v] for v in values])).active
    assert [cell.value for cell in sheet["A"]] == ["=x", *values]
    assert [cell.data_type for cell in sheet["A"]] == [*"s" * 8, "n", "d"]


def test_xlsx_refuses_what_excel_would_cut(tmp_path):
    with pytest.raises(InputError, match=r"Row 2.*32,767.*\.csv"):
        write(tmp_path / "out.xlsx", ["text"], [["x" * 40_000]])


def test_a_list_of_one_object_stays_a_list(tmp_path):
    path = write(tmp_path / "out.tsv", ["entities"], [[[{"start": 0}]]])
    assert path.read_text().splitlines()[1] == '"[{""start"": 0}]"'


def test_json_lines_are_strict_json(tmp_path):
    path = write(tmp_path / "out.jsonl", ["a", "b"], [[float("nan"), datetime(2024, 5, 1)]])
    assert json.loads(path.read_text()) == {"a": None, "b": "2024-05-01 00:00:00"}


def test_parquet_keeps_types_and_turns_mixed_columns_into_text(tmp_path):
    path = write(tmp_path / "out.parquet", ["n", "mixed"], [[1, 1], [None, "a"]])
    assert pyarrow.parquet.read_table(path).to_pydict() == {"n": [1, None], "mixed": ["1", "a"]}


def test_parquet_holds_empty_objects_as_text(tmp_path):
    path = write(tmp_path / "out.parquet", ["a"], [[[[{}]]]])
    assert pyarrow.parquet.read_table(path).to_pydict() == {"a": ["[[{}]]"]}


def test_an_unknown_suffix_fails_before_any_row(tmp_path):
    with pytest.raises(InputError, match=r"\.csv, \.tsv"):
        table_writer(tmp_path / "out.doc", {})


@pytest.mark.parametrize("lxml", ["True", "False"])
def test_a_full_disk_fails_an_xlsx_file_with_one_error(tmp_path, lxml):
    pytest.importorskip("resource")
    script = """
import pathlib, resource, sys
from newtoncg.data.tables.export import table_writer
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
path = pathlib.Path(sys.argv[1])
for count in 1, 2000:  # The finished archive does not fit, and then nor does the sheet's draft.
    try:
        with path.open("wb") as file:
            table_writer(path, {})(file, ["text"], [["words"]] * count)
    except OSError:
        print("refused")
"""
    command = [sys.executable, "-B", "-c", script, tmp_path / "out.xlsx"]
    environment = {**os.environ, "OPENPYXL_LXML": lxml}
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (run.stdout.split(), run.stderr) == (["refused"] * 2, "")
