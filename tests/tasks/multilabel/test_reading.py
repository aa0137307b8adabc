"""Every way of writing sets of labels gives the same sets, and the right task."""

import csv
import json

import pytest

from newtoncg.data.options import NO_OPTIONS
from newtoncg.data.schema.labels import hot_positions
from newtoncg.tasks.multilabel.reading import read_label_sets

NAMES = ["bill", "login", "ship"]
SETS = [("bill",), ("login",), ("ship",)] * 2 + [("bill", "ship"), ("login", "ship"), ()]
SINGLE = SETS[:6]


def bits(labels):
    return [int(name in labels) for name in NAMES]


def in_cells(spell, header=("label",)):
    def write(path, sets):
        with path.open("w", newline="") as file:
            rows = ([f"Some words, number {n}", *spell(each)] for n, each in enumerate(sets))
            csv.writer(file).writerows([["text", *header], *rows])

    return write


def in_lines(spell):
    return lambda path, sets: path.write_text(
        "".join(spell(f"Some words, number {n}", each) + "\n" for n, each in enumerate(sets))
    )


def in_json(key, spell):
    return in_lines(lambda text, labels: json.dumps({"text": text, key: spell(labels)}))


JOINED = {mark: in_cells(lambda s, m=mark: [m.join(s)]) for mark in [*",;|# ", ", "]}
POSITIONS = {
    "bits": in_cells(lambda s: [bits(s)]),
    "spaced bits": in_cells(lambda s: [" ".join(map(str, bits(s)))]),
    "JSON bits": in_json("labels", lambda s: [float(bit) for bit in bits(s)]),
}
PLAIN = POSITIONS | {
    "fastText": in_lines(lambda text, s: " ".join([*(f"__label__{x}" for x in s), text])),
    "JSON": in_json("labels", list),
    "cats": in_json("cats", lambda s: {name: float(name in s) for name in NAMES}),
    "columns": in_cells(bits, NAMES),
    "dummies": in_cells(lambda s: map(bool, bits(s)), [f"label_{name}" for name in NAMES]),
    "crosses": in_cells(lambda s: ["x" * bit for bit in bits(s)], NAMES),
}
SPELLED = {
    "Python": in_cells(lambda s: [list(s)]),
    "NumPy": in_cells(lambda s: [str(list(s)).replace(",", "")]),
}
FORMS = JOINED | PLAIN | SPELLED


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def expected(form, sets):
    return [tuple(str(NAMES.index(x)) for x in s) for s in sets] if form in POSITIONS else sets


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_sets(path, form):
    FORMS[form](path, SETS)
    examples = read_label_sets(str(path), NO_OPTIONS)
    assert examples.labels == expected(form, SETS)
    assert examples.texts[-1] == "Some words, number 8"


@pytest.mark.parametrize("form", FORMS)
def test_a_list_chooses_the_task_and_a_joined_cell_asks(cli, path, form):
    FORMS[form](path, SETS)
    run = cli("inspect", path, "--json")
    if form in JOINED:
        assert run.status != 0
        assert "--task multilabel" in run.err
        assert "--task classify" in run.err
    else:
        assert (run.json["task"], run.json["rows"]) == ("multilabel", 9)
        assert "so the task is multilabel" in run.err


@pytest.mark.parametrize("form", PLAIN)
def test_exactly_one_label_a_row_is_a_class(cli, path, form):
    PLAIN[form](path, SINGLE)
    summary = cli("inspect", path, "--json").json
    assert summary["task"] == "classify"
    assert summary["labels"] == {label: 2 for (label,) in expected(form, SINGLE)}


@pytest.mark.parametrize(
    "labels",
    [
        ["Science", "Fiction", "Science Fiction"],
        ["science", "fiction", "science fiction"],
        ["C#", "F#", "C"],
        ["food#price", "food#taste", "drink#price"],
    ],
)
def test_these_are_plain_classes(cli, path, labels):
    in_cells(list)(path, [(label,) for label in labels] * 3)
    assert cli("inspect", path, "--json").json["labels"] == dict.fromkeys(labels, 3)


def test_decimal_commas_are_not_rows_of_bits():
    assert hot_positions(["1,0", "0,0"]) is None
    assert hot_positions(["1,0", "0,1"]) == [["0"], ["1"]]


def test_a_fasttext_label_may_hold_a_comma(cli, path):
    PLAIN["fastText"](path, [("Food,Drink",), ("Food",), ("Drink",)] * 2)
    assert set(cli("inspect", path, "--json").json["labels"]) == {"Food,Drink", "Food", "Drink"}


def test_a_name_keeps_the_marks_that_do_not_separate(path):
    sets = [("Food, Drink", "Travel"), ("C#",), ("C#", "Travel"), ("Food, Drink",)]
    JOINED["|"](path, sets)
    assert read_label_sets(str(path), NO_OPTIONS).labels == sets
    JOINED["|"](path, sets[-1:])
    assert read_label_sets(str(path), NO_OPTIONS, ["Food, Drink"]).labels == sets[-1:]


def test_switches_beside_a_label_are_not_labels(cli, path):
    in_cells(lambda s: [*bits(s), len(s) % 2], [*NAMES, "label"])(path, SETS)
    assert cli("inspect", path, "--json").json["labels"] == {"1": 6, "0": 3}


def test_a_stray_mark_is_skipped_and_counted(cli, path):
    PLAIN["columns"](path, SETS)
    path.write_text(path.read_text() + "Total,3,3,4\n")
    summary = cli("inspect", path, "--json").json
    assert summary["labels"] == {"bill": 3, "login": 3, "ship": 4}
    assert summary["skipped_rows"] == [{"line": 11, "reason": "'3' under 'bill' is not 0 or 1"}]


def test_too_many_rows_times_labels_are_refused(cli, path, tmp_path, monkeypatch):
    monkeypatch.setattr("newtoncg.tasks.multilabel.train.MAX_LABEL_CELLS", 20)
    PLAIN["JSON"](path, SETS)
    assert "--limit 6" in cli("train", path, "--out", tmp_path / "model").err
