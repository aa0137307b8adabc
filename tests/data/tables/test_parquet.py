"""Parquet files, with the column types that other tools write."""

import json
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError


def read(tmp_path, **columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "data")
    return read_examples(tmp_path / "data")


def test_structs_nulls_and_float_labels(tmp_path):
    posts = [{"text": text} for text in ["one", "two", None, "four"]]
    examples = read(tmp_path, post=posts, label=[1.0, 0.0, 1.0, float("nan")])
    assert (examples.texts, examples.labels) == (["one", "two"], ["1", "0"])
    assert examples.skipped == [(3, "no text"), (4, "no label")]


def test_a_list_of_labels_is_refused(tmp_path):
    with pytest.raises(InputError, match="row 2: several labels"):
        read(tmp_path, text=["one", "two"], labels=[[3], [3, 4]])


CLASSES = {"_type": "ClassLabel", "names": ["neg", "pos"]}


def described(tmp_path, labels, feature):
    about = json.dumps({"info": {"features": {"label": feature}}})
    table = pyarrow.table({"text": ["one", "two", "three"], "label": labels})
    pyarrow.parquet.write_table(
        table.replace_schema_metadata({"huggingface": about}), tmp_path / "a"
    )
    return tmp_path / "a"


@pytest.mark.parametrize(
    ("labels", "feature"),
    [
        ([1, -1, 0], CLASSES),
        ([[1], [-1], [0]], {"_type": "Sequence", "feature": CLASSES}),
        ([[1], [-1], [0]], [CLASSES]),
        ([{"gold": number} for number in (1, -1, 0)], {"gold": CLASSES}),
    ],
)
def test_class_numbers_get_their_names_and_minus_one_is_no_label(tmp_path, labels, feature):
    examples = read_examples(described(tmp_path, labels, feature))
    assert (examples.labels, examples.skipped) == (["pos", "neg"], [(2, "no label")])


def test_no_class_name_is_half_an_emoji(tmp_path):
    path = described(tmp_path, [0, 0, 0], {**CLASSES, "names": ["cut \ud83d"]})
    assert next(read_inputs(path, ReadOptions()).items).cells == ["one", "cut ?"]


def test_a_model_of_class_numbers_still_gets_numbers(tmp_path):
    path = described(tmp_path, [1, -1, 0], CLASSES)
    assert read_examples(path, known_labels=["0", "1"]).labels == ["1", "0"]


@pytest.mark.parametrize("feature", [{"_type": "Value"}, "odd", []])
def test_minus_one_is_otherwise_a_class(tmp_path, feature):
    assert read_examples(described(tmp_path, [1, -1, 0], feature)).labels == ["1", "-1", "0"]


def test_nanoseconds_need_no_pandas(tmp_path):
    moment = pyarrow.timestamp("ns")
    columns = {
        "text": ["one"],
        "at": pyarrow.array([1], moment),
        "took": pyarrow.array([1], pyarrow.duration("ns")),
        "log": pyarrow.array([{"at": [1]}], pyarrow.struct([("at", pyarrow.list_(moment))])),
        "far": pyarrow.array([2**40], pyarrow.timestamp("s")),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a")
    script = """
import pathlib, sys
class NoPandas:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoPandas)
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.opening import open_table
with open_table(pathlib.Path(sys.argv[1]), ReadOptions()) as table:
    print(next(table.rows)[1][:4])
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a"], text=True)
    first = "1970-01-01 00:00:00.000000001"
    assert printed.strip() == str(["one", first, "1", [first]])
