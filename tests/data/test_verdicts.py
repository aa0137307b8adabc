"""Rows that the annotator rejected are skipped and counted."""

import json

import pytest

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.options import ReadOptions


def write(tmp_path, key, values, **others):
    others = others or {"text": "Some words", "label": "a"}
    lines = (json.dumps({**others, key: value}) + "\n" for value in values)
    (tmp_path / "data").write_text("".join(lines))
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("answer", ["accept", "reject", None, "ignore"]),
        ("Review status", ["Approved", "Rejected.", "Approved", "\uff33kipped"]),
        ("responses", [[{"status": status}] for status in ["submitted", "discarded"] * 2]),
        (
            "annotations",
            [[{"was_cancelled": flag}, {"was_cancelled": 0}] for flag in [0, True] * 2],
        ),
        ("rejected", [False, True, False, "yes"]),
    ],
)
def test_rejected_rows_are_skipped(tmp_path, key, values):
    examples = read_examples(write(tmp_path, key, values))
    assert examples.lines == [1, 3]
    assert [(line, why[:8]) for line, why in examples.skipped] == [(2, "rejected"), (4, "rejected")]


def test_in_a_csv_file_and_among_pairs(tmp_path):
    (tmp_path / "a.csv").write_text("en,de,answer\nA dog,Ein Hund,accept\nA cat,Ein Ei,reject\n")
    options = ReadOptions(text_column=("en",), label_column="de")
    assert read_pairs(tmp_path / "a.csv", options).skipped == [
        (3, "rejected ('answer' is 'reject')")
    ]


def test_other_kinds_of_status_reject_nothing(tmp_path):
    assert len(read_examples(write(tmp_path, "status", ["open", "rejected", "closed"]))) == 3


def test_verdicts_can_be_the_labels(tmp_path):
    path = write(tmp_path, "answer", ["accept", "reject"])
    assert read_examples(path, ReadOptions(label_column="answer")).labels == ["accept", "reject"]
