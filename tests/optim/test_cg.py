import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.optim import cg
from newtoncg.optim.cg import conjugate_gradient
from tests.optim.dense import assert_close


def definite(size):
    root = torch.randn(size, size, dtype=torch.float64)
    return root @ root.T / size + torch.eye(size)


@given(st.integers(1, 12), st.integers(0, 999), st.booleans())
def test_finds_a_planted_solution(size, seed, add_metric):
    torch.manual_seed(seed)
    matrix, metric, planted = definite(size), definite(size), torch.randn(size).double()
    solution = conjugate_gradient(
        matrix.mv,
        (matrix + add_metric * metric) @ planted,
        max_iter=size + 3,
        tolerance=1e-11,
        precondition=metric.inverse().mv,
        add_metric=add_metric,
    )
    assert solution.reason == "converged"
    assert_close(solution.x, planted, 1e-9)


@given(st.integers(1, 4), st.integers(0, 999))
def test_a_truncated_solve_is_the_best_point_of_its_krylov_space(iterations, seed):
    torch.manual_seed(seed)
    matrix, b = definite(9), torch.randn(9).double()
    basis = torch.stack([matrix.matrix_power(k) @ b for k in range(iterations)], 1)
    solution = conjugate_gradient(matrix.mv, b, max_iter=iterations, tolerance=0)
    assert (solution.iterations, solution.reason) == (iterations, "max_iterations")
    assert_close(
        solution.x, basis @ torch.linalg.solve(basis.T @ matrix @ basis, basis.T @ b), 1e-8
    )


def test_stops_before_negative_curvature_unless_told_not_to():
    matrix, b = torch.tensor([[4.0, 0], [0, -1]]), torch.ones(2)
    stopped = conjugate_gradient(matrix.mv, b, max_iter=9, tolerance=1e-5)
    assert (stopped.iterations, stopped.reason) == (1, "negative_curvature")
    assert_close(stopped.x, b * 2 / 3, 1e-6)
    through = conjugate_gradient(matrix.mv, b, max_iter=9, tolerance=1e-5, definite=False)
    assert_close(through.x, torch.tensor([0.25, -1]), 1e-6)


@pytest.mark.parametrize("b", [torch.zeros(3), torch.ones(3)])
def test_iterations_after_convergence_change_nothing(monkeypatch, b):
    monkeypatch.setattr(cg, "_poll_interval", lambda device: 16)  # as on an accelerator
    solution = conjugate_gradient(lambda v: 2 * v, b, max_iter=5, tolerance=0)
    assert torch.equal(solution.x, b / 2)
    assert (solution.iterations, solution.reason) == (int(b[0]), "converged")


def test_a_short_solve_on_an_accelerator_reads_no_value_inside_the_loop():
    products = []
    # A tensor on the meta device has no values, so any read raises.
    with pytest.raises((RuntimeError, NotImplementedError), match="meta"):
        conjugate_gradient(
            lambda v: products.append(v) or 2 * v,
            torch.ones(3, device="meta"),
            max_iter=10,
            tolerance=1e-5,
        )
    assert len(products) == 10
