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
from newtoncg.sklearn import TextClassifier
from tests.toy import toy_rows

TEXTS, LABELS = map(list, zip(*toy_rows(), strict=True))


def test_the_docstring_example():
    assert doctest.testmod(newtoncg.sklearn) == (0, 2)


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
