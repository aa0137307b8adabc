import copy
import doctest

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import newtoncg.sklearn
from newtoncg.sklearn import TextClassifier, TextRegressor
from tests.toy import toy_rows

TEXTS, LABELS = map(list, zip(*toy_rows(), strict=True))


def test_the_docstring_example():
    assert doctest.testmod(newtoncg.sklearn) == (0, 4)


def test_in_a_pipeline_under_cross_validation():
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), TextClassifier())
    assert cross_val_score(pipeline, np.array(TEXTS), LABELS, cv=2).min() > 0.9


def test_in_a_grid_search():
    grid = {"class_weight": [None, "balanced"]}
    search = GridSearchCV(TextClassifier(), grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(TEXTS, LABELS).predict(["old iron"]).tolist() == ["metal"]


@pytest.mark.parametrize("classes", [[False, True], [-1.0, 3.0], ["Pos", "pos "], range(-1, 11)])
def test_labels_come_back_as_given(classes):
    texts = [f"{'abcdefghijkl'[index] * 3} {n}" for index in range(len(classes)) for n in range(4)]
    labels = np.repeat(classes, 4)
    model = TextClassifier().fit(texts[::-1], labels[::-1].tolist())
    assert model.classes_.tolist() == list(classes)
    np.testing.assert_array_equal(model.predict(texts), labels, strict=True)
    probabilities = model.predict_proba(texts)
    assert np.array_equal(model.classes_[probabilities.argmax(axis=1)], labels)
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_a_clone_is_unfitted_and_a_copy_is_not():
    model = TextClassifier("mlp", embeddings="random", epochs=1, seed=3).fit(TEXTS, LABELS)
    assert model.report_["model"] == "mlp"
    assert clone(model).get_params() == model.get_params()
    assert np.array_equal(copy.deepcopy(model).predict_proba(TEXTS), model.predict_proba(TEXTS))
    with pytest.raises(NotFittedError):
        clone(model).predict(TEXTS)


@pytest.mark.parametrize(
    ("texts", "labels", "error", "message"),
    [
        ("ab", [0, 1], TypeError, "list of strings"),
        (["a", float("nan")], [0, 1], TypeError, "item 1 is nan"),
        (["a", "b"], [0, 1, 1], ValueError, "inconsistent numbers"),
        (["a", "b"], [0.5, 0.25], ValueError, "continuous"),
        (["a", "b"], [1, 1], ValueError, "two classes"),
    ],
)
def test_bad_input_is_refused(texts, labels, error, message):
    with pytest.raises(error, match=message):
        TextClassifier().fit(texts, labels)


@pytest.mark.parametrize(
    "flags", [{}, {"model": "mlp", "embeddings": "random", "epochs": 8, "batch_size": 16}]
)
def test_weights_settle_rows_that_disagree(flags):
    texts, labels = [f"maybe {n // 2}" for n in range(60)], np.arange(60) % 2
    for heavy in 0, 1:
        weights = np.where(labels == heavy, 40, 10)
        chances = TextClassifier(**flags).fit(texts, labels, weights).predict_proba(texts)
        assert chances[:, heavy].mean() == pytest.approx(0.8, abs=0.1 if flags else 0.01)
    values = TextRegressor(**flags).fit(texts, labels, weights).predict(texts)
    assert values.mean() == pytest.approx(0.8, abs=0.1 if flags else 0.01)


def test_a_row_without_weight_is_left_out_and_equal_weights_change_nothing():
    weighed = TextClassifier().fit([*TEXTS, "iron"], [*LABELS, "odd"], [3] * len(TEXTS) + [0])
    plain = TextClassifier().fit(TEXTS, LABELS)
    np.testing.assert_allclose(weighed.predict_proba(TEXTS), plain.predict_proba(TEXTS), atol=1e-3)


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, float("nan")], [[1, 1], [1, 1]]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        TextClassifier().fit(["a", "b"], [0, 1], sample_weight=weights)


def test_a_saved_classifier_keeps_its_labels_and_is_not_replaced_unasked(cli, tmp_path):
    with pytest.raises(NotFittedError):
        TextClassifier().save(tmp_path)
    model = TextClassifier().fit(TEXTS, [{"fruit": 10, "metal": 2}.get(n, -1) for n in LABELS])
    model.save(tmp_path)
    assert np.array_equal(newtoncg.load(tmp_path).predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert cli("predict", tmp_path, "--json", stdin="a pear").json["label"] == "10"
    with pytest.raises(FileExistsError, match="overwrite=True"):
        model.save(tmp_path)
    model.fit(TEXTS, LABELS).save(tmp_path, overwrite=True)
    assert newtoncg.load(tmp_path).predict(["a pear"]) == ["fruit"]


def test_the_regressor_under_cross_validation_and_saved(tmp_path):
    values = [{"fruit": 1.5, "metal": 40, "tree": -7}[label] for label in LABELS]
    assert cross_val_score(TextRegressor(), TEXTS, values, cv=2).min() > 0.8
    model = TextRegressor().fit(TEXTS, values)
    model.save(tmp_path / "new")
    assert newtoncg.load(tmp_path / "new").predict(TEXTS) == model.predict(TEXTS).tolist()
    for bad in [1, 1], [1, float("nan")], ["a", "b"]:
        with pytest.raises(ValueError, match=r"two different|NaN|convert"):
            TextRegressor().fit(["a", "b"], bad)
