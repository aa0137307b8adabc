import pytest
import torch
from scipy import sparse

from newtoncg.models.linear import Head, SparseMatrix, per_class


@pytest.mark.parametrize("columns", [1, 3])
def test_sparse_products_and_two_derivatives(columns):
    torch.manual_seed(0)
    dense = torch.randn(6, 4, dtype=torch.float64).relu()
    dense[2], dense[:, 3] = 0, 0
    matrix = SparseMatrix(sparse.csr_array(dense.numpy()))
    weight = torch.randn(4, columns, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(matrix @ weight, dense @ weight)
    assert torch.autograd.gradcheck(lambda w: (matrix @ w).sin(), weight)
    assert torch.autograd.gradgradcheck(lambda w: (matrix @ w).sin(), weight)


def test_one_column_holds_the_log_odds_of_the_second_class():
    logits = Head(torch.tensor([[2.0]]), torch.tensor([-0.5])).logits(torch.ones(1, 1))
    assert per_class(logits).softmax(dim=1)[0, 1] == pytest.approx(torch.tensor(1.5).sigmoid())
