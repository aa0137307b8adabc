"""Parquet files, with the column types that other tools write."""

import pyarrow
import pyarrow.parquet
import pytest

from newtoncg.data.corpora.read_examples import read_examples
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
