"""Every gradient and Gauss-Newton product, on both paths, against dense float64 matrices."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg.optim.solve.gauss_newton import Lineariser
from tests.optim import dense, zoo
from tests.optim.solve.reference import check, reference

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("name", zoo.CASES)
def test_gauss_newton_matches_the_dense_matrix(name):
    case = zoo.make(name)
    expected = reference(case)
    check(case, "autodiff", expected)
    if zoo.CASES[name][1] == "cached":
        lineariser = Lineariser()
        for _ in "measured owners", "recalled owners":
            check(case, "cached", expected, lineariser=lineariser)


@pytest.mark.parametrize("path", ["cached", "autodiff"])
@pytest.mark.parametrize("logits", [1, 2])
def test_two_classes_without_a_floor_give_the_true_gauss_newton_matrix(path, logits, monkeypatch):
    monkeypatch.setattr("newtoncg.optim.solve.residuals.CURVATURE_FLOOR", 0)
    labels, rnn = torch.arange(zoo.BATCH) % 2, zoo.recurrent("tanh", batch_first=True)
    case = zoo.encoder(rnn, lambda x, *_: rnn(x)[0].mean(1), 3)
    outputs = case.outputs
    case.outputs = lambda: 9 * outputs()[:, :logits]  # confident enough to meet a floor
    case.loss = lambda z: (
        F.cross_entropy(z, labels)
        if logits == 2
        else F.binary_cross_entropy_with_logits(z[:, 0], labels.double())
    )
    expected = dense.flat_grad(case.closure(), case.params), dense.true_gauss_newton(case)
    check(case, path, expected)


@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_confident_examples_get_the_floor(path):
    case = zoo.mlp(link=lambda z: 25 * z)
    assert not torch.allclose(reference(case)[1], dense.projected_gauss_newton(case, floor=0))
    check(case, path)


@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_uneven_parts_equal_the_whole_batch(path):
    table, head = nn.Embedding(30, 3, sparse=True), nn.Linear(3, 3)
    ids, labels = torch.randint(30, (7, 4)), torch.tensor([0, 1, 2, -100, 1, 1, -100])
    weight = torch.tensor([1.0, 2.0, 0.5])

    def loss(rows):
        return lambda: F.cross_entropy(head(table(ids[rows]).mean(1)), labels[rows], weight)

    params = [table.weight, *head.parameters()]
    whole = dense.linearise(params, [loss(slice(6))], path)
    cuts = [slice(1), slice(1, 6), slice(6, 7), slice(7, 7)]  # one all ignored, one empty
    parts = dense.linearise(params, [loss(rows) for rows in cuts], path)
    vector = torch.randn(whole.space.size)
    assert parts.loss == pytest.approx(whole.loss, rel=1e-12)
    dense.assert_close(parts.gradient, whole.gradient)
    dense.assert_close(parts.matvec(vector), whole.matvec(vector))
    dense.assert_close(parts.sample(3), whole.sample(3))


def test_samples_have_the_curvature_as_covariance():
    case = zoo.mlp()
    system = dense.linearise(case.params, [case.closure], "cached")
    samples = torch.stack([system.sample(seed) for seed in range(1500)])
    dense.assert_close(samples.T @ samples / len(samples), reference(case)[1], tolerance=0.1)
