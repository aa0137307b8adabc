import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from newtoncg.data.vectors.search import analogy, nearest
from newtoncg.errors import InputError

TABLE = np.random.default_rng(0).normal(size=(2500, 8)).astype(np.float32)


def source_of(pairs):
    pairs = list(pairs)
    return lambda: ((word, np.float32(vector).copy) for word, vector in pairs)


def brute_force(query, excluded, k):
    scores = cosine_similarity([query], TABLE)[0]
    order = [index for index in np.argsort(-scores) if index not in excluded]
    return [(f"w{index}", pytest.approx(scores[index], abs=1e-6)) for index in order[:k]]


SOURCE = source_of((f"w{index}", vector) for index, vector in enumerate(TABLE))


def test_nearest_matches_brute_force():
    expected = [brute_force(TABLE[index], {index}, 7) for index in (2400, 3)]
    assert nearest(SOURCE, ["w2400", "w3"], 7) == expected


def test_analogy_matches_brute_force():
    a, b, c = normalize(TABLE[[5, 1500, 9]])
    assert analogy(SOURCE, "w5", "w1500", "w9", 7) == brute_force(b - a + c, {5, 1500, 9}, 7)


def test_the_exact_spelling_wins_over_another_case():
    source = source_of({"us": [1, 0], "we": [1, 0], "US": [0, 1], "Canada": [0, 1]}.items())
    found = nearest(source, ["US", "us", "canada"], 1)
    assert [words[0][0] for words in found] == ["Canada", "we", "US"]


def test_zero_vectors_and_repeats_are_harmless():
    source = source_of([("a", [1, 0]), ("zero", [0, 0]), ("b", [1, 0]), ("b", [1, 0])])
    assert nearest(source, ["a"], 5) == [[("b", 1.0), ("zero", 0.0)]]


def test_missing_words_are_named():
    with pytest.raises(InputError, match="no vector for 'x', 'y'"):
        analogy(SOURCE, "x", "w1", "y", 1)
