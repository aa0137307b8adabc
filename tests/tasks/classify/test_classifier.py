import numpy as np
import pytest

from newtoncg.tasks.families.scoring import CHUNK
from tests.tasks.classify.given import classifier


def test_temperature_changes_probabilities_but_not_answers():
    model = classifier("a", "b", temperature=2.0)
    np.testing.assert_allclose(model.predict_proba(["0.9 0.1"]), [[0.75, 0.25]], rtol=1e-6)
    assert model.predict(["0.9 0.1", "0.4 0.6"]) == ["a", "b"]


@pytest.mark.parametrize("container", [list, tuple, iter, np.array])
@pytest.mark.parametrize("count", [0, CHUNK + 1])
def test_takes_any_collection_of_strings(container, count):
    texts = ["0.2 0.8" if index % 3 else "0.8 0.2" for index in range(count)]
    expected = ["b" if index % 3 else "a" for index in range(count)]
    assert classifier("a", "b").predict(container(texts)) == expected


@pytest.mark.parametrize("texts", ["0.9 0.1", ["0.9 0.1", float("nan")], np.array([["0.9 0.1"]])])
def test_refuses_what_is_not_one(texts):
    with pytest.raises(TypeError, match="expected a list of strings"):
        classifier("a", "b").predict(texts)
