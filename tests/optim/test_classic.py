import pytest
import torch

from newtoncg import ClassicNewtonCG
from tests.optim import dense, zoo

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("test", ["thesis", "reference"])
@pytest.mark.parametrize("tau", [1e-3, 0.3, 10])
def test_a_step_solves_each_tensors_own_block(test, tau):
    case = zoo.mlp()
    expected, replaced = [], []
    for param in case.params:
        gradient = dense.flat_grad(case.closure(), [param])
        block = dense.dense_hessian(case.closure(), [param])
        p = torch.linalg.solve(block + tau * torch.eye(len(block)), -gradient)
        replaced.append(bool(gradient @ p > tau if test == "thesis" else gradient @ p >= -tau))
        expected.append(param.detach().flatten() + 0.1 * (-gradient if replaced[-1] else p))

    optimizer = ClassicNewtonCG(
        case.params, 0.1, tau=tau, cg_max_iter=200, cg_tol=1e-13, descent_test=test
    )
    optimizer.step(case.closure)
    dense.assert_close(torch.nn.utils.parameters_to_vector(case.params), torch.cat(expected), 1e-8)
    assert optimizer.last_step.fallback_fraction == sum(replaced) / len(replaced)


@pytest.mark.parametrize(
    ("curvature", "test", "moves_to"),
    [
        (-2.0, "thesis", 3.0),  # gᵀp = 4 > τ, so the step is -g
        (-2.0, "reference", 3.0),
        (1.0, "thesis", 0.5),  # gᵀp = -½ lies between -τ and τ, where the tests differ
        (1.0, "reference", 0.0),
        (3.0, "reference", 0.25),  # gᵀp = -2¼ passes both
    ],
)
def test_descent_tests(curvature, test, moves_to):
    w = torch.ones(1, requires_grad=True)
    ClassicNewtonCG([w], 1.0, tau=1.0, descent_test=test).step(lambda: curvature / 2 * w.dot(w))
    assert w.item() == pytest.approx(moves_to)


def test_cg_stops_after_twenty_iterations():
    w, scales = torch.ones(100, requires_grad=True), torch.logspace(0, 4, 100)
    optimizer = ClassicNewtonCG([w])
    optimizer.step(lambda: (scales * w.square()).sum())
    assert optimizer.last_step.cg_iterations == 20
    assert optimizer.last_step.exit_reason == "max_iterations"
