from functools import partial

import pytest
import torch

from newtoncg.experiments.execute import execute
from newtoncg.experiments.manners import Manners, build_optimizer, find_manners
from newtoncg.experiments.records import Run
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
    ("kind", "manners"),
    [
        (Usual, Manners()),
        (IgnoresClosure, Manners(gradient_first=True)),
        (TakesNoClosure, Manners(gradient_first=True)),
        (Curved, Manners(create_graph=True)),
    ],
)
def test_descent_takes_the_same_steps_however_it_is_written(kind, manners):
    name = f"{__name__}:{kind.__name__}"
    assert find_manners(name, 0.5) == manners
    run = Run(
        optimizer=name,
        lr=0.5,
        epochs=0.2,
        decay=False,
        create_graph=manners.create_graph,
        batch_size=2,
    )
    result = execute(run, task := Bowl(), partial(build_optimizer, {name: manners}))
    assert [point.validation["accuracy"] for point in result.curve] == [0.5, 0.75]
    assert len(task.seen) == 2
