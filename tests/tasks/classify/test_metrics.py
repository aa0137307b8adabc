import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from newtoncg.data.corpora.examples import Examples
from newtoncg.errors import InputError
from newtoncg.tasks.classify import evaluation
from tests.tasks.classify.given import classifier


def evaluate(*arguments, **options):
    return SimpleNamespace(**evaluation.evaluate(*arguments, **options).record)


def test_a_worked_example_with_a_label_that_training_never_saw(caplog):
    texts = ["0.8 0.2", "0.4 0.6", "0.1 0.9", "0.3 0.7", "0.99 0.01"]
    examples = Examples(texts, ["a", "a", "a", "b", "new"], lines=[2, 3, 5, 6, 7])
    result = evaluate(classifier("a", "b"), examples, mistakes=5)

    assert (result.rows, result.accuracy) == (5, 0.4)
    assert (result.majority_label, result.majority_accuracy) == ("a", 0.6)
    assert result.loss == pytest.approx(-math.log(0.8 * 0.4 * 0.1 * 0.7) / 4)
    assert result.classes["a"] == {"rows": 3, "precision": 1 / 2, "recall": 1 / 3, "f1": 0.4}
    assert result.macro_f1 == pytest.approx((0.4 + 0.5 + 0) / 3)
    assert result.confusion == {"a": {"a": 1, "b": 2}, "b": {"b": 1}, "new": {"a": 1}}
    assert [(row["line"], row["prediction"]) for row in result.mistakes] == [(5, "b"), (3, "b")]
    assert result.unseen_labels == {"new": 1}
    assert "never saw the labels 'new'" in caplog.text


@given(st.integers(1, 30), st.integers(0, 999))
def test_agrees_with_scikit_learn(rows, seed):
    rng, names = np.random.default_rng(seed), list("abcd")
    shares, labels = rng.dirichlet(np.ones(4), rows), rng.choice(names, rows).tolist()
    texts = [" ".join(map(str, row)) for row in shares]
    answers = [names[index] for index in shares.argmax(axis=1)]
    result = evaluate(classifier(*names), Examples(texts, labels), mistakes=0)

    assert result.accuracy == pytest.approx(metrics.accuracy_score(labels, answers))
    assert result.macro_f1 == pytest.approx(metrics.f1_score(labels, answers, average="macro"))
    assert result.loss == pytest.approx(metrics.log_loss(labels, shares, labels=names), rel=1e-5)
    matrix = [[result.confusion.get(row, {}).get(column, 0) for column in names] for row in names]
    assert matrix == metrics.confusion_matrix(labels, answers, labels=names).tolist()


def test_only_unseen_labels_suggest_the_wrong_column():
    with pytest.raises(InputError, match=r"'0'.*knows 'a', 'b'.*--label-column"):
        evaluate(classifier("a", "b"), Examples(["0.5 0.5"], ["0"]), mistakes=0)
