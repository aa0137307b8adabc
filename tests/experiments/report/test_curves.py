import csv
from xml.etree import ElementTree

from newtoncg.experiments.report.curves import write_picture, write_table
from tests.experiments.made import tuned, untuned
from tests.toy import quick, toy_rows, write_rows


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_the_table_has_each_point_once_and_no_formula(tmp_path):
    write_table(tmp_path / "curves.csv", {"=1+1": [untuned(0.3), tuned(0.4, 0.5)]})
    rows = read_rows(tmp_path / "curves.csv")
    assert {row["experiment"] for row in rows} == {"'=1+1"}
    assert [row["chosen"] for row in rows] == ["true"] * 9 + ["false"] * 4
    assert [row["validation_loss"] for row in rows[:3]] == ["0.9", "0.3", "0.8"]
    assert (rows[0]["damping"], rows[-1]["damping"], rows[-1]["diverged"]) == ("0.1", "", "true")


def test_a_name_stays_text_in_the_picture(tmp_path):
    name = r"_<b>$\x$ 优化"
    write_picture(tmp_path / "curves.svg", [untuned(0.3, name=name)], "seconds")
    assert name in ElementTree.parse(tmp_path / "curves.svg").getroot().itertext()


def test_train_leaves_the_curves_of_the_model_in_the_folder(cli, tmp_path):
    data, out = write_rows(tmp_path / "data.csv", toy_rows()), tmp_path / "model"
    history = cli("train", data, "--out", out, "--json", *quick()).json["history"]
    rows = read_rows(out / "training-curves.csv")
    assert [float(row["epoch"]) for row in rows] == [1, 2]
    assert rows[1]["validation_loss"] == f"{history[1]['validation']['loss']:.5g}"
    assert "Training loss" in (out / "training-curves.svg").read_text("utf-8")

    assert cli("train", data, "--out", out, "--overwrite").status == 0
    assert list(out.glob("training-curves.*")) == []
