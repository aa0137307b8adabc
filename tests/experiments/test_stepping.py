from functools import partial

import pytest
import torch

from newtoncg.experiments.execute import execute
from newtoncg.experiments.records import Run
from newtoncg.experiments.stepping import Stepping, build_optimizer, find_stepping
from tests.planted import Bowl


class Usual(torch.optim.SGD):
    pass


class IgnoresClosure(torch.optim.SGD):
    def step(self, closure=None):
        super().step()


class TakesNoClosure(torch.optim.SGD):
    def step(self):
        super().step()


class Curved(torch.optim.SGD):
    def step(self, closure):
        closure()
        weight = self.param_groups[0]["params"][0]
        torch.autograd.grad(weight.grad.square().sum(), weight)
        super().step()


@pytest.mark.parametrize(
    ("kind", "stepping"),
    [
        (Usual, Stepping()),
        (IgnoresClosure, Stepping(gradient_first=True)),
        (TakesNoClosure, Stepping(gradient_first=True)),
        (Curved, Stepping(create_graph=True)),
    ],
)
def test_descent_takes_the_same_steps_however_it_is_written(kind, stepping):
    name = f"{__name__}:{kind.__name__}"
    assert find_stepping(name, 0.5) == stepping
    run = Run(
        optimizer=name,
        lr=0.5,
        epochs=0.2,
        decay=False,
        create_graph=stepping.create_graph,
        batch_size=2,
    )
    result = execute(run, task := Bowl(), partial(build_optimizer, {name: stepping}))
    assert [point.validation["accuracy"] for point in result.curve] == [0.5, 0.75]
    assert len(task.seen) == 2
