import numpy as np
import pytest
import torch
from scipy import sparse

import newtoncg
from newtoncg.training.linear.support import Support
from tests.toy import toy_rows, write_rows


@pytest.mark.parametrize("budget", [2, 200, 2000])
def test_packed_products_and_gradients_are_those_of_the_dense_matrix(budget):
    rng = np.random.default_rng(0)
    dense = (rng.random((30, 40)) * (rng.random((30, 40)) < 0.2)).astype(np.float32)
    matrix, targets = sparse.csr_array(dense), rng.integers(0, 7, 30)
    support = Support.choose(matrix, targets, 7, 30, budget)
    packed, _ = support.matrices(matrix, matrix[:0])
    weight = torch.tensor(rng.normal(size=(packed.shape[1], 7)), dtype=torch.float32)
    scores = packed @ weight.requires_grad_()
    expected = dense.astype(float) @ support.unpack(weight.detach(), 40).toarray()
    np.testing.assert_allclose(scores.detach(), expected, atol=1e-5)

    (gradient,) = torch.autograd.grad(scores.square().sum() / 2, weight)
    exists = support.unpack(torch.ones_like(weight), 40).toarray()
    unpacked = support.unpack(gradient, 40).toarray()
    np.testing.assert_allclose(unpacked, dense.T @ expected * exists, atol=1e-4)


def test_many_classes_keep_their_rare_words_in_little_memory(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("newtoncg.training.linear.ngrams._WEIGHTS_A_TEXT", 50)
    monkeypatch.setattr("newtoncg.training.linear.ngrams._FEW_WEIGHTS", 1)
    topics = {f"class {n}": [f"word{n * 7919}"] for n in range(80)}
    data = write_rows(tmp_path / "data.csv", toy_rows(400, topics))
    assert cli("train", data, "--out", tmp_path / "model").status == 0
    model = newtoncg.load(tmp_path / "model")
    assert model.predict([f"the {word} here" for (word,) in topics.values()]) == list(topics)
    assert model.scorer.head.weight.nnz < np.prod(model.scorer.head.weight.shape) / 10
    assert "word7919" in cli("predict", tmp_path / "model", "--explain", stdin="word7919").out


def test_a_shortlist_has_each_row_s_label_and_the_full_matrix_s_scores():
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((200, 90), density=0.1, format="csr", dtype=np.float32, rng=rng)
    targets = rng.integers(0, 70, 200)
    support = Support.choose(matrix, targets, 70, 200, 10**6, full_rows=False)
    listed, full = support.matrices(matrix, matrix)
    assert (listed.labels == torch.tensor(targets)[:, None]).any(1).all()
    weight = torch.randn(listed.shape[1], 70)
    weight[: len(support.common)] = 0
    torch.testing.assert_close(listed @ weight, (full @ weight).gather(1, listed.labels))


@pytest.mark.parametrize("task", ["classify", "multilabel"])
def test_very_many_labels_are_learnt_from_shortlists(cli, tmp_path, monkeypatch, task):
    monkeypatch.setattr("newtoncg.training.linear.ngrams._MOST_SCORES", 1)
    monkeypatch.setattr("newtoncg.training.linear.ngrams._LONG_ROW", 40)
    topics = {f"c{n}": [f"word{n * 7919}"] for n in range(50)}
    data = write_rows(tmp_path / "data.csv", toy_rows(300, topics))
    assert cli("train", data, "--task", task, "--out", tmp_path / "model").status == 0
    model = newtoncg.load(tmp_path / "model")
    chances = model.predict_proba([f"the {word} here" for (word,) in topics.values()])
    assert [model.labels[n] for n in chances.argmax(1)] == list(topics)
    assert model.scorer.kind == "ngram-sparse"


@pytest.mark.parametrize("limits", [{"_WEIGHTS_A_TEXT": 500}, {"_MOST_SCORES": 1, "_LONG_ROW": 40}])
def test_pairs_with_many_labels_get_sparse_weights(cli, tmp_path, monkeypatch, limits):
    for name, value in {**limits, "_FEW_WEIGHTS": 1}.items():
        monkeypatch.setattr(f"newtoncg.training.linear.ngrams.{name}", value)
    rows = [f"word{n % 80 * 7919} a{n},b{n} here,c{n % 80}\n" for n in range(400)]
    (data := tmp_path / "data.csv").write_text("".join(["text,other,label\n", *rows]))
    assert cli("train", data, "--pair-column", "other", "--out", tmp_path / "model").status == 0
    model = newtoncg.load(tmp_path / "model")
    answers = model.predict([(f"word{n * 7919} a", "b here") for n in range(80)])
    assert answers == [f"c{n}" for n in range(80)]
    assert model.scorer.head.weight.nnz < np.prod(model.scorer.head.weight.shape) / 4
