import json
import re

import pytest

from newtoncg.tasks.classify import evaluation

ROWS = """text,label
The soup again!,food
What cheese today?,Food
We talked about the fog.,weather
[bold]snow[/] \x1b[2J again,sport
The piano again!,music
,food
"""


@pytest.fixture
def arguments(saved_models, tmp_path):
    (tmp_path / "test.csv").write_text(ROWS)
    return "evaluate", saved_models / "ngram", tmp_path / "test.csv"


def test_json(cli, arguments):
    run = cli(*arguments, "--json")
    result = run.json
    assert (result["rows"], result["skipped"], result["accuracy"]) == (5, 1, 0.6)
    assert (result["majority_label"], result["majority_accuracy"]) == ("food", 0.4)
    assert result["loss"] > 0
    assert 0 < result["macro_f1"] < 0.5
    assert result["classes"]["sport"]["recall"] == 0
    assert result["confusion"]["sport"] == {"weather": 1}
    assert [mistake["line"] for mistake in result["mistakes"]] == [5]
    assert result["unseen_labels"] == {"music": 1}
    assert "never saw the labels 'music'" in run.err


def test_the_report_has_every_part_and_text_stays_text(cli, arguments):
    report = re.sub(" +", " ", cli(*arguments).out)
    assert "Accuracy 60.0% (majority baseline 40.0%: always food)" in report
    assert "music (never seen in training) 1 0.000 0.000 0.000" in report
    assert "\nsport 0 0 1\n" in report
    assert r"[bold]snow[/] \x1b[2J again" in report


def test_many_labels_give_a_list_of_confusions(cli, arguments, monkeypatch):
    monkeypatch.setattr(evaluation, "_WIDEST_MATRIX", 2)
    report = re.sub(" +", " ", cli(*arguments, "--mistakes", 0).out)
    assert "\nsport weather 1\n" in report
    assert "Worst mistakes" not in report


def test_the_columns_of_training_come_before_a_guess_and_after_a_flag(cli, tmp_path):
    rows = "some words,ripe pear,yes,fruit\nsome words,rusty iron,yes,metal\n"
    data, model = tmp_path / "data.csv", tmp_path / "model"
    data.write_text("text,english,label,verdict\n" + rows * 10)
    cli("train", data, "--out", model, "--text-column", "english", "--label-column", "verdict")
    columns = json.loads((model / "model.json").read_text())["columns"]
    assert columns == {"text": ["english"], "label": "verdict"}
    assert cli("evaluate", model, data, "--json").json["accuracy"] == 1
    assert cli("evaluate", model, data, "--json", "--text-column", "text").json["accuracy"] == 0.5

    def predicted(*file, stdin=""):
        return [a["label"] for a in cli("predict", model, *file, "--json", stdin=stdin).json_lines]

    assert predicted(data) == ["fruit", "metal"] * 10
    assert predicted(stdin="german,English\nripe pear,rusty iron\n") == ["metal"]
    assert predicted(stdin="id,text\n1,rusty iron\n2,ripe pear\n") == ["metal", "fruit"]

    data.write_text("english,label,verdict\n" + "ripe pear,metal,fruit\nrusty iron,fruit,metal\n")
    assert cli("evaluate", model, data, "--json").json["accuracy"] == 1


def test_a_file_that_does_not_fit_is_told_the_kind_of_model(cli, arguments, tmp_path):
    (tmp_path / "test.csv").write_text("text\nThe soup again!\n")
    run = cli(*arguments)
    assert (run.status, "ngram is a classifier" in run.err) == (2, True)
