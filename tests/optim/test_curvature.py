"""Every gradient and product, on every path, against dense float64 matrices."""

import functools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from newtoncg.optim.curvature import pieces
from newtoncg.optim.curvature.gauss_newton import Lineariser
from newtoncg.optim.curvature.hessian import Hessian
from newtoncg.optim.curvature.owners import Ownership
from newtoncg.optim.curvature.trace import Runner
from newtoncg.optim.ranks import Ranks
from tests.optim import dense, zoo

pytestmark = pytest.mark.usefixtures("float64")


def reference(case, seed=1):
    with torch.compiler.set_stance("force_eager"):
        torch.manual_seed(seed)
        loss = case.closure()
        gradient = dense.flat_grad(loss[0] if case.named_outputs else loss, case.params)
        torch.manual_seed(seed)
        return gradient, dense.projected_gauss_newton(case)


def check(case, path, expected=None, **options):
    expected = expected or reference(case)
    torch.manual_seed(1)
    system = dense.linearise(case.params, [case.closure], path, **options)
    dense.assert_operator_is(system, *expected, case.tolerance)
    return system


@pytest.mark.parametrize("name", zoo.CASES)
def test_gauss_newton_matches_the_dense_matrix(name):
    case = zoo.make(name)
    expected = reference(case)
    check(case, "autodiff", expected)
    if zoo.CASES[name][1] == "cached":
        lineariser = Lineariser()
        for budget in (1e9, 1e9, 0):  # measured owners, recalled owners, factors
            check(case, "cached", expected, budget=budget, lineariser=lineariser)


@pytest.mark.parametrize("path", ["cached", "autodiff"])
@pytest.mark.parametrize("logits", [1, 2])
def test_two_classes_without_a_floor_give_the_true_gauss_newton_matrix(path, logits):
    labels, rnn = torch.arange(zoo.BATCH) % 2, zoo.recurrent("lstm", batch_first=True)
    case = zoo.encoder(rnn, lambda x, *_: rnn(x)[0].mean(1), 3)
    outputs = case.outputs
    case.outputs = lambda: 9 * outputs()[:, :logits]  # confident enough to meet a floor
    case.loss = lambda z: (
        F.cross_entropy(z, labels)
        if logits == 2
        else F.binary_cross_entropy_with_logits(z[:, 0], labels.double())
    )
    expected = dense.flat_grad(case.closure(), case.params), dense.true_gauss_newton(case)
    check(case, path, expected, lineariser=Lineariser(floor=0))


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


@pytest.mark.parametrize("move", ["index", "index_select", "gather", "loop"])
def test_a_model_that_starts_reordering_its_batch_is_followed(move):
    layer, order = nn.Linear(zoo.WIDTH, zoo.WIDTH), torch.arange(zoo.BATCH)
    pick = {
        "index": lambda h: h[order],
        "index_select": lambda h: h.index_select(0, order),
        "gather": lambda h: h.gather(0, order[:, None].expand_as(h)),
        "loop": lambda h: torch.stack([h[i] for i in order.tolist()]),
    }[move]
    case = zoo.encoder(layer, lambda x, *_: pick(layer(x).tanh().mean(1)))
    lineariser = Lineariser()
    for _ in range(3):  # the first batch happens to be in order
        check(case, "cached", lineariser=lineariser)
        order = torch.randperm(zoo.BATCH)


@pytest.mark.parametrize("pool", ["split", "matrix"])
def test_texts_laid_end_to_end_keep_their_owners(pool):
    layer, x, lineariser = nn.Linear(2, zoo.CLASSES), torch.randn(15, 2), Lineariser()
    for lengths in ([3] * 5, [1, 2, 3, 4, 5]):
        segments = torch.eye(5).repeat_interleave(torch.tensor(lengths), 1)

        def outputs(lengths=lengths, segments=segments):
            if pool == "matrix":
                return segments @ layer(x).tanh()
            return torch.stack([text.sum(0) for text in layer(x).tanh().split(lengths)])

        check(zoo.Case([layer], outputs), "cached", lineariser=lineariser)


@pytest.mark.parametrize("name", ["time_first-lstm", "transformer_encoder", "convolution-same"])
def test_ordinary_models_measure_their_owners_only_once(name, monkeypatch):
    case, lineariser = zoo.make(name), Lineariser()
    check(case, "cached", lineariser=lineariser)
    monkeypatch.delattr(Ownership, "measure")
    check(case, "cached", lineariser=lineariser)


@settings(max_examples=15, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([1, 2, 3, 4, 70]), st.integers(1, 9)), max_size=4))
def test_batches_of_changing_shape_keep_their_owners(shapes):
    torch.manual_seed(0)
    first, second = nn.Linear(2, 3).double(), nn.Linear(3, 2).double()
    lineariser = Lineariser()
    for batch, time in shapes:
        x, labels = torch.randn(batch, time, 2).double(), torch.randint(2, (batch,))
        case = zoo.Case(
            [first, second],
            lambda x=x: second(first(x).transpose(0, 1).tanh()).mean(0),
            lambda z, labels=labels: F.cross_entropy(z, labels),
            terms=batch,
        )
        check(case, "cached", lineariser=lineariser)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_vanished_gradients_are_not_mistaken_for_coupling(dtype):
    cell, x = nn.RNNCell(2, 3).to(dtype), torch.randn(60, zoo.BATCH, 2, dtype=dtype)
    cell.weight_hh.data *= 0.1
    case = zoo.Case([cell], lambda: functools.reduce(lambda h, step: cell(step, h), x, None))
    system = dense.linearise(case.params, [case.closure], "cached")
    dense.assert_close(system.gradient, dense.flat_grad(case.closure(), case.params), 1e-5)


def test_rows_stay_within_the_budget():
    case = zoo.make("transformer_encoder")

    def matrix_row_bytes(budget):
        ((jacobian, _),) = check(case, "cached", budget=budget)._roots
        held = [piece for piece in jacobian._pieces if isinstance(piece, pieces.Rows)]
        return sum(piece.rows.nbytes for piece in held if len(piece.slot.shape) == 2)

    assert 0 < matrix_row_bytes(3000) <= 3000 < matrix_row_bytes(1e9)


def test_samples_have_the_curvature_as_covariance():
    case = zoo.mlp()
    system = dense.linearise(case.params, [case.closure], "cached")
    samples = torch.stack([system.sample(seed) for seed in range(1500)])
    dense.assert_close(samples.T @ samples / len(samples), reference(case)[1], tolerance=0.1)


@pytest.mark.parametrize(
    "name",
    ["packed-lstm", "time_first-gru", "fused_attention", "batch_norm", "tied_frozen_unused"],
)
def test_hessian_matches_the_dense_matrix(name):
    case = zoo.make(name)
    with sdpa_kernel(SDPBackend.MATH):
        loss = case.closure()
        gradient, matrix = (
            dense.flat_grad(loss, case.params),
            dense.dense_hessian(loss, case.params),
        )
    hessian = Hessian(Runner(case.params, [case.closure]), Ranks(False, loss.device))
    vector, span = torch.randn(len(matrix)), hessian.space.span(1)
    dense.assert_close(hessian.gradient, gradient)
    dense.assert_close(hessian.matvec(vector), matrix @ vector)
    dense.assert_close(hessian.block_matvec(1, vector[span]), matrix[span, span] @ vector[span])


@pytest.mark.parametrize("name", ["embedding-sparse", "embedding_bag-sparse", "embedding_bag-max"])
def test_hessian_matches_finite_differences_where_autograd_has_none(name):
    case = zoo.make(name)
    hessian = Hessian(Runner(case.params, [case.closure]), Ranks(False, torch.device("cpu")))
    start, vector = hessian.space.weights(), torch.randn(hessian.space.size)
    product = hessian.matvec(vector)

    def gradient_at(weights):
        hessian.space.assign(weights)
        return dense.flat_grad(case.closure(), case.params)

    change = gradient_at(start + 1e-6 * vector) - gradient_at(start - 1e-6 * vector)
    dense.assert_close(product, change / 2e-6, tolerance=1e-6)
