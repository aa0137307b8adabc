import numpy as np
import pytest
from sklearn.utils.class_weight import compute_class_weight

from newtoncg.data.corpora.examples import Examples
from newtoncg.errors import InputError
from newtoncg.tasks.classify.train import pose_problem, prepare
from newtoncg.tasks.families.text_run import Rows
from newtoncg.tasks.settings import TrainSettings
from tests.toy import write_rows


def examples(labels):
    return Examples([f"text {row}" for row in range(len(labels))], list(labels))


def make_problem(rows, settings):
    return prepare(rows, settings).problem


def test_limit_samples_from_the_whole_of_a_sorted_file():
    problem = make_problem(examples("a" * 500 + "b" * 500), TrainSettings(limit=100))
    assert (len(problem.train.texts), len(problem.validation.texts)) == (90, 10)
    assert 30 < problem.train.targets.sum() < 60
    assert problem.held_out


def test_balanced_weights_are_scikit_learns():
    settings = TrainSettings(class_weight="balanced")
    problem = make_problem(examples("a" * 80 + "b" * 19 + "c"), settings)
    expected = compute_class_weight(
        "balanced", classes=np.arange(3), y=problem.train.targets.numpy()
    )
    assert problem.objective.class_weights.tolist() == pytest.approx(expected)


def test_one_class_is_refused():
    with pytest.raises(InputError, match="every row has the label 'a'"):
        make_problem(examples("aaa"), TrainSettings())


def test_a_validation_file_is_checked_against_the_training_rows(caplog, tmp_path):
    def validated_on(labels):
        rows = [(f"text {row}", label) for row, label in enumerate(labels)]
        settings = TrainSettings(validation=write_rows(tmp_path / "held.csv", rows))
        return make_problem(examples("ab"), settings)

    problem = validated_on("bxa")
    assert problem.validation.targets.tolist() == [1, 0]
    assert not problem.held_out
    assert "never saw the labels 'x', which occur 1 times. They are left out." in caplog.text
    assert "2 of its texts are also training texts" in caplog.text
    with pytest.raises(InputError, match="never saw any of its labels"):
        validated_on("xy")


@pytest.mark.parametrize(("found", "expected"), [("bb", "cba"), ("abd", "abd")])
def test_a_fine_tuned_model_keeps_its_labels_unless_there_are_new_ones(found, expected):
    rows = examples(found)
    problem = pose_problem(Rows(rows, rows, False), TrainSettings(), list("cba"))
    assert problem.labels == list(expected)
