"""States that each released version of the format wrote."""

import pytest
import torch

from newtoncg import NewtonCG
from newtoncg.optim.base import STATE_VERSION
from tests.fixtures.make_states import FOLDER, STEPS, Reader


@pytest.mark.parametrize("form", ["closure", "loop"])
@pytest.mark.parametrize("kind", ["solved", "unsolved"])
@pytest.mark.parametrize("version", range(1, STATE_VERSION + 1))
def test_a_state_loads_whole_and_trains_on(version, kind, form):
    stored = torch.load(FOLDER / f"v{version}-{kind}.pt", weights_only=True)
    model = Reader()
    model.load_state_dict(stored["weights"])
    optimizer = NewtonCG(model if form == "loop" else model.parameters())
    optimizer.load_state_dict(stored["optimizer"])
    loaded = optimizer.state_dict()
    tensors = {key: state for key, state in stored["optimizer"]["state"].items() if key != "run"}
    torch.testing.assert_close(loaded["state"], tensors, rtol=0, atol=0)
    assert loaded["run"]["steps"] == STEPS
    assert "run" not in loaded["param_groups"][0]

    before, worst = model.loss(-1).item(), 0
    for step in range(STEPS, STEPS + 40):
        optimizer.step(lambda step=step: model.loss(step))
        worst = max(worst, model.loss(-1).item())
    assert worst < 1.2 * before
    assert model.loss(-1) < 0.5 * before
    assert bool(optimizer.last_step.cg_iterations) == (kind == "solved")
    assert optimizer.state_dict()["run"]["steps"] == optimizer.state[model.head.bias]["step"] == 52
