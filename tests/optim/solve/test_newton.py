"""The solve: its formula, and when it runs."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parameters_to_vector

from newtoncg import NewtonCG
from tests.optim import dense, zoo


def dense_metric(optimizer, params):
    """M, from the second moments and the bases that they stand in."""
    blocks, floor = [], 1e-5 / sum(param.numel() for param in params) ** 0.5
    for param in params:
        state, basis = optimizer.state[param], torch.eye(param.numel())
        if param.ndim == 2:
            basis = torch.kron(*(state[f"{s}_basis"][0, 0].contiguous() for s in ("left", "right")))
        roots = (state["second_moment"] / (1 - 0.97 ** state["step"])).sqrt() + floor
        blocks.append(basis * roots.flatten() @ basis.T)
    return torch.block_diag(*blocks)


@pytest.mark.usefixtures("float64")
def test_two_solves_follow_the_formula():
    case = zoo.mlp()
    optimizer = NewtonCG(case.params, cg_max_iter=60)
    last, scale = 0 * parameters_to_vector(case.params).detach(), None
    for fresh in 1, 0.2 / (1 - 0.8**2):
        gradient = dense.flat_grad(case.closure(), case.params)
        matrix, scale = dense.projected_gauss_newton(case), scale or 1 / gradient.norm()
        before = [param.detach().clone() for param in case.params]
        optimizer.step(case.closure)
        metric = dense_metric(optimizer, case.params)
        right = (1 - fresh) * metric @ last + fresh * scale * gradient
        last = torch.linalg.solve(metric + matrix / optimizer.last_step.damping, right)
        blocks = last.split([param.numel() for param in case.params])
        for param, old, block in zip(case.params, before, blocks, strict=True):
            moved = (old - param).flatten()
            dense.assert_close(moved, optimizer.last_step.step_size * block, 1e-5)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("change", ["path", "loss scale"])
def test_steps_do_not_depend_on(change):
    first, second = zoo.make("packed-tanh"), zoo.make("packed-tanh")
    plain = NewtonCG(first.params, cg_max_iter=3)
    other = NewtonCG(second.params, cg_max_iter=3, path="autodiff" if change == "path" else "auto")
    for _ in range(8):
        plain.step(first.closure)
        other.step(lambda: second.closure() * (1 if change == "path" else 1000))
    dense.assert_close(*(parameters_to_vector(case.params) for case in (first, second)), 1e-7)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("name", ["time_first-tanh", "token_loss-time_first", "stock_loss-mse"])
@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_the_curvature_that_sizes_a_step_matches_its_dense_matrix(name, path):
    case = zoo.make(name)
    system = dense.linearise(case.params, [case.closure], path)
    vector = torch.randn(system.space.size)
    wide = dense.widen(system.space, vector)
    matrix = dense.projected_gauss_newton(case, sizing=True, likelihood="mse" not in name)
    dense.assert_close(system.curvature(vector), wide @ matrix @ wide)


def reader(kind=nn.RNN, middle=nn.Identity, bare=True, **options):
    """Return a function that trains on texts of some length, and tells its last CG iterations."""
    model = nn.ModuleList([kind(5, 8), middle(8), nn.Linear(8, 2)])
    optimizer = NewtonCG(model.parameters() if bare else model, **options)

    def closure(length):
        states = x = torch.randn(length, 8, 5)
        if kind is nn.RNNCell:
            states = None
            for inputs in x:
                states = model[0](inputs, states)
        else:
            states = model[0](x)[0][-1]
        return F.cross_entropy(model[2](model[1](states)), x[-1, :, 0].gt(0).long())

    def train(length, steps=4):
        for _ in range(steps):
            optimizer.step(lambda: closure(length))
        return optimizer.last_step.cg_iterations

    return train


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("length", "options", "iterations"),
    [
        (80, {}, 6),
        (80, {"bare": False}, 6),
        (80, {"kind": nn.RNNCell}, 6),
        (60, {}, 0),
        (10, {"cg_max_iter": 2}, 2),
        (10, {"cg_max_iter": 2, "bare": False}, 2),
        (80, {"kind": nn.GRU}, 0),
        (80, {"path": "autodiff"}, 0),
        (80, {"cg_max_iter": 0}, 0),
    ],
)
def test_the_solve_runs_where_it_pays(length, options, iterations):
    assert reader(**options)(length) == iterations


def test_the_solve_follows_a_lasting_change_of_length_but_not_one_batch():
    train = reader()
    assert [train(100), train(5, 2), train(5, 12), train(100, 16)] == [6, 6, 0, 6]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"middle": nn.BatchNorm1d}, "BatchNorm"),
        ({"middle": nn.LayerNorm}, "no layer rule"),
        ({"cache_megabytes": 0}, "cache_megabytes"),
    ],
)
def test_a_model_that_cannot_be_solved_trains_on_with_one_warning(options, cause):
    with pytest.warns(UserWarning, match=f"goes on without its solve.*{cause}") as caught:
        assert reader(**options)(100, 8) == 0
    assert len(caught) == 1
