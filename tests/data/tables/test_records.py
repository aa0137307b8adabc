"""A labelling tool's guesses are never labels, and only its own layout can reject a row."""

import json

import pytest

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions


def write(tmp_path, key, values, **others):
    others = others or {"text": "Some words", "label": "a"}
    lines = (json.dumps({**others, key: value}) + "\n" for value in values)
    (tmp_path / "data").write_text("".join(lines))
    return tmp_path / "data"


def annotation(label, **more):
    return {"result": [{"value": {"choices": [label]}, "type": "choices"}], **more}


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("answer", ["accept", "reject", None, "ignore"]),
        ("answer", ["Accept", "REJECT", None, " Ignore."]),
        ("responses", [[{"status": status}] for status in ["submitted", "discarded"] * 2]),
    ],
)
def test_rejected_rows_are_skipped(tmp_path, key, values):
    examples = read_examples(write(tmp_path, key, values))
    assert examples.lines == [1, 3]
    assert [(line, why[:8]) for line, why in examples.skipped] == [(2, "rejected"), (4, "rejected")]


def test_label_studio_gives_only_finished_annotations(tmp_path):
    guess, cancelled = annotation("guess"), annotation("dropped", was_cancelled=True)
    values = [[annotation("a", prediction=guess)], [cancelled], [cancelled, annotation("b")], []]
    others = {"data": {"text": "Some words"}, "predictions": [guess], "drafts": [guess]}
    examples = read_examples(write(tmp_path, "annotations", values, **others))
    assert examples.labels == ["a", "b"]
    assert [(line, why[:8]) for line, why in examples.skipped] == [(2, "rejected"), (4, "not anno")]


@pytest.mark.parametrize("key", ["status", "Review status", "rejected", "was_cancelled"])
def test_the_user_s_own_columns_reject_nothing(tmp_path, key):
    assert len(read_examples(write(tmp_path, key, ["approved", "rejected", "skipped", True]))) == 4


@pytest.mark.parametrize("name", ["status", "answer"])
def test_nor_does_any_column_of_a_csv_file(tmp_path, name):
    (tmp_path / "a.csv").write_text(f"text,{name},label\nA dog,accept,a\nA cat,reject,b\n")
    assert read_examples(tmp_path / "a.csv").labels == ["a", "b"]


def test_verdicts_can_be_the_labels(tmp_path):
    path = write(tmp_path, "answer", ["accept", "reject"])
    assert read_examples(path, ReadOptions(label_column="answer")).labels == ["accept", "reject"]


def test_label_studio_s_annotators_vote(tmp_path):
    a, b, truth = annotation("a"), annotation("b"), annotation("b", ground_truth=True)
    noted = {"result": [*a["result"], {"value": {"text": ["A note"]}, "type": "textarea"}]}
    values = [[b, a, a], [a, b], [a, a, truth], [a, noted]]
    examples = read_examples(write(tmp_path, "annotations", values, data={"text": "Some words"}))
    assert examples.labels == ["a", "b", "a"]
    assert examples.skipped == [(2, "its annotators disagree, with no majority")]


def response(value, status="submitted"):
    return {"user_id": "u", "value": value, "status": status}


@pytest.mark.parametrize("key", ["responses", "topic"])
def test_argilla_gives_only_submitted_responses(tmp_path, key):
    a, b, draft, gone = *map(response, "ab"), response("x", "draft"), response("y", "discarded")
    others = {"text": "Some words", "label-suggestion": "z"}
    path = write(tmp_path, key, [[gone, a], [draft], [b, draft], [a, b]], **others)
    examples = read_examples(path, ReadOptions(label_column="value"))
    assert (examples.labels, [line for line, _ in examples.skipped]) == (["a", "b"], [2, 4])
    assert "suggestion" not in str(examples.layout)


@pytest.mark.parametrize(
    ("key", "values", "others"),
    [
        ("label.responses.status", [["submitted"], ["discarded"], None], {"label": "a"}),
        ("status", ["Validated", "Discarded"], {"annotation": "a", "annotation_agent": "me"}),
    ],
)
def test_argilla_s_flat_layouts(tmp_path, key, values, others):
    path = write(tmp_path, key, values, text="Some words", **others)
    assert read_examples(path, ReadOptions(label_column="2")).lines == [1]
