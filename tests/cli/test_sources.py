"""Several files, labels in a file of their own, and the encoding that a model remembers."""

import pytest

import newtoncg
from tests.toy import toy_rows, write_rows

ROWS = toy_rows(24)


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_several_files_train_as_one_does(cli, tmp_path):
    write_rows(tmp_path / "all.csv", ROWS)
    write_rows(tmp_path / "fruit.csv", ROWS[::3])
    others = (f"{label.upper() if label == 'fruit' else label}\t{text}\n" for text, label in ROWS)
    (tmp_path / "test.tsv").write_text("".join(line for n, line in enumerate(others) if n % 3))
    run = cli("train", "fruit.csv", "test.tsv", "--out", "two", "--json")
    assert (run.json["fitted_rows"], "test.tsv is trained on too" in run.err) == (24, True)
    cli("train", "all.csv", "--out", "one")
    one, two = (newtoncg.load(name).predict_proba(["an oak"]) for name in ("one", "two"))
    assert one == pytest.approx(two, abs=0.01)
    assert "further training data" in cli("train", "fruit.csv", "--out", "two", "--resume").err


def test_a_later_file_takes_the_earlier_spellings(cli, tmp_path):
    write_rows(tmp_path / "a.csv", ROWS[:12])
    write_rows(tmp_path / "b.csv", [(text, label.upper()) for text, label in ROWS[12:]])
    assert cli("train", "a.csv", "b.csv", "--out", "model").status == 0
    assert newtoncg.load("model").labels == ["fruit", "metal", "tree"]


def test_several_files_of_tags(cli, tmp_path):
    (tmp_path / "a.txt").write_text("Ada B-PER\nflew O\n\nBob B-PER\nsat O\n")
    (tmp_path / "b.txt").write_text("in O\nRome B-LOC\n\nto O\nOslo B-LOC\n")
    assert cli("train", "a.txt", "b.txt", "--task", "tag", "--out", "model").status == 0
    assert newtoncg.load("model").predict(["in Rome"])[0][0]["label"] == "LOC"


def test_labels_in_their_own_file(cli, tmp_path):
    for name, column in ("x.txt", 0), ("y.txt", 1):
        (tmp_path / name).write_text("".join(f"{row[column]}\n" for row in ROWS))
    validation = "--validation", "x.txt", "--validation-labels", "y.txt"
    run = cli("train", "x.txt", "--labels", "y.txt", *validation, "--out", "model", "--json")
    assert run.json["validation"]["rows"] == 24
    assert cli("evaluate", "model", "x.txt", "--labels", "y.txt", "--json").json["accuracy"] == 1
    assert cli("inspect", "x.txt", "--labels", "y.txt", "--json").json["labels"]["tree"] == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv ./a.csv", "named twice"),
        ("a.csv model", "goes after --out"),
        ("a.csv b.csv --labels b.csv", "one file of texts"),
        ("a.csv b.csv --task translate", "reads one file"),
        ("a.csv --labels b.csv --task tag", "--labels does not apply"),
        ("a.csv --validation-labels b.csv", "needs --validation FILE"),
    ],
)
def test_bad_usage(cli, tmp_path, arguments, message):
    for name in "a.csv", "b.csv":
        write_rows(tmp_path / name, ROWS)
    run = cli("train", *arguments.split())
    assert (run.status, message in run.err) == (2, True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_training_s_encoding_is_remembered_but_never_garbles_utf_8(cli, tmp_path, encoding):
    table = "text,label\n" + "".join(f"{text},{label}é\n" for text, label in ROWS)
    (tmp_path / "old.csv").write_bytes(table.encode(encoding))
    (tmp_path / "new.csv").write_bytes(table.encode())
    assert cli("train", "old.csv", "--encoding", encoding, "--out", "model").status == 0
    for name in "old.csv", "new.csv":
        run = cli("evaluate", "model", name, "--json")
        assert (run.json["accuracy"], encoding in run.err) == (1, name == "old.csv")
        assert len(cli("predict", "model", name, "--json").json_lines) == 24
