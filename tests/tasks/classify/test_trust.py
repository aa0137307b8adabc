"""Deciding when to trust an answer: coverage, and a threshold for one label."""

import numpy as np
import pytest

import newtoncg
from tests.toy import write_rows

TEXTS = ["The soup again!", "fog", "tennis soup", "piano", "rain and cheese", "a", "snow tennis"]
LABELS = ["food", "weather", "food", "music", "weather", "sport", "sport"]


@pytest.fixture
def folder(saved_models):
    return saved_models / "ngram"


@pytest.fixture
def data(tmp_path):
    return write_rows(tmp_path / "test.csv", zip(TEXTS, LABELS, strict=True))


@pytest.mark.parametrize("threshold", [(), ("--threshold", "sport=0.01")])
def test_evaluate_scores_the_rows_that_predict_answers(cli, folder, data, threshold):
    flags = "--json", "--min-probability", 0.9, *threshold
    answers = [line["label"] for line in cli("predict", folder, data, *flags).json_lines]
    right = [answer == label for answer, label in zip(answers, LABELS, strict=True) if answer]
    result = cli("evaluate", folder, data, *flags).json
    assert 0 < len(right) < len(TEXTS) or threshold
    expected = {"answered": len(right) / len(TEXTS), "answered_accuracy": np.mean(right)}
    assert expected.items() <= result.items()
    assert {"min_probability": 0.9, **expected} in result["coverage"]


def test_no_row_may_be_answered(cli, folder, data):
    assert "answered" not in cli("evaluate", folder, data, "--json").json
    result = cli("evaluate", folder, data, "--min-probability", 1, "--json").json
    assert (result["answered"], result["answered_accuracy"]) == (0, None)
    report = cli("evaluate", folder, data, "--min-probability", 1).out
    assert "Answered  0.0% at --min-probability 1, with accuracy -" in report
    assert "Rows answered" in report


@pytest.mark.parametrize("least", [0.01, 1])
def test_a_label_is_given_exactly_from_its_threshold(cli, folder, data, least):
    model, flags = newtoncg.load(folder), ("--threshold", f"Food={least}", "--top-k", 3, "--json")
    lines = cli("predict", folder, data, *flags).json_lines
    assert [line["label"] for line in lines] != model.predict(TEXTS)
    for line, row in zip(lines, model.predict_proba(TEXTS), strict=True):
        column = 0 if row[0] >= least else 1 + row[1:].argmax()
        assert (line["label"], line["probability"]) == (model.labels[column], row[column])
        assert sorted(each["label"] for each in line["top"]) == model.labels


@pytest.mark.parametrize("least", [1e-9, 1])
def test_a_threshold_among_several_labels(cli, saved_models, data, least):
    folder = saved_models.parents[1] / "scoring_models" / "v1" / "multilabel"
    label = newtoncg.load(folder).predict(TEXTS)[0][0]
    lines = cli("predict", folder, data, "--threshold", f"{label}={least}", "--json").json_lines
    assert [label in line["labels"] for line in lines] == [least < 1] * len(TEXTS)


@pytest.mark.parametrize("value", ["0.2", "food", "food=2", "food=0", "food=nan", "music=0.2"])
def test_a_bad_threshold_is_refused(cli, folder, value):
    run = cli("predict", folder, "--threshold", value, stdin="fog")
    assert (run.status, run.out) == (2, "")
    assert ("no label 'music'" if "music" in value else "must be LABEL=P") in run.err
