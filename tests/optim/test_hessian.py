"""Hessian products against dense float64 matrices."""

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from newtoncg.optim.closures.hessian import Hessian
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.closures.space import Space
from newtoncg.optim.ranks import Ranks
from tests.optim import dense, zoo

pytestmark = pytest.mark.usefixtures("float64")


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
    block = Space(case.params, {1: None})
    dense.assert_close(hessian.matvec(vector[span], block), matrix[span, span] @ vector[span])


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
