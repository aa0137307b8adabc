"""States that each released version of the format wrote."""

import pytest
import torch

from newtoncg import NewtonCG
from newtoncg.optim.base import STATE_VERSION
from tests.fixtures.make_states import FOLDER, STEPS, Reader, pretrained


def tensors(stored):
    return sorted(item for item in stored["optimizer"]["state"].items() if item[0] != "run")


@pytest.mark.filterwarnings("ignore:NewtonCG is using the slower")
@pytest.mark.parametrize("form", ["closure", "loop"])
@pytest.mark.parametrize("kind", ["solved", "unsolved"])
@pytest.mark.parametrize("version", range(1, STATE_VERSION + 1))
def test_a_state_loads_whole_and_trains_on(version, kind, form):
    stored = torch.load(FOLDER / f"v{version}-{kind}.pt", weights_only=True)
    model, shares = Reader(), []
    model.load_state_dict(stored["weights"])
    optimizer = NewtonCG(model if form == "loop" else model.parameters())
    optimizer.load_state_dict(stored["optimizer"])
    for param, (_, old) in zip(model.parameters(), tensors(stored), strict=True):
        new = optimizer.state[param]
        assert new["step"] == STEPS
        # An orthogonal change of basis keeps the sum, up to the gradients' scale.
        shares.append(float(new["second_moment"].sum() / old["second_moment"].sum()))
    assert shares == pytest.approx([shares[0]] * len(shares), rel=1e-4)
    assert optimizer.param_groups[0]["run"]["steps"] == STEPS

    before, worst = model.loss(-1).item(), 0
    for step in range(STEPS, STEPS + 40):
        optimizer.step(lambda step=step: model.loss(step))
        worst = max(worst, model.loss(-1).item())
    assert worst < 1.2 * before
    assert model.loss(-1) < 0.5 * before
    assert bool(optimizer.last_step.cg_iterations) == (kind == "solved")
    assert (
        optimizer.param_groups[0]["run"]["steps"] == optimizer.state[model.head.bias]["step"] == 52
    )


@pytest.mark.parametrize("version", range(4, STATE_VERSION + 1))
def test_a_pretrained_matrix_keeps_its_moments_and_its_direction(version):
    stored = torch.load(FOLDER / f"v{version}-pretrained.pt", weights_only=True)
    layer, optimizer = pretrained()
    optimizer.load_state_dict(stored)
    old, new = stored["state"][0], optimizer.state[layer.weight]
    before, after = (
        state["left_basis"][0, 0] @ state["momentum"] @ state["right_basis"][0, 0].T
        for state in (old, new)
    )
    torch.testing.assert_close(after, before, atol=1e-6, rtol=1e-3)
    assert new["second_moment"].sum() == pytest.approx(float(old["second_moment"].sum()), rel=1e-4)
    assert not new["right_basis"][0, 0, :33, 33:].any()

    weights, layer.weight.grad = layer.weight.detach().clone(), before
    optimizer.step()
    assert (weights - layer.weight).flatten().dot(before.flatten()) > 0
