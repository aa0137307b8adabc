"""`torch.compile`: ordinary steps run the compiled model."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG
from tests.loops.kit import MLP, RNN, gap

SEQUENTIAL = replace(MLP, build=lambda: nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, 3)))


class Counter:
    """A backend that runs graphs as they are, and counts those of a loop's own passes."""

    def __init__(self):
        self.graphs = self.runs = 0

    def __call__(self, graph, inputs):
        self.graphs += 1
        has_layers = any(isinstance(tensor, nn.Parameter) for tensor in inputs)

        def run(*args):
            self.runs += has_layers and torch.is_grad_enabled()
            return graph(*args)

        return run


def loss_of(model):
    return lambda x, y: F.cross_entropy(model(x), y)


def given_compiled(model, **options):
    compiled = torch.compile(model, **options)
    return NewtonCG(compiled), loss_of(compiled)


def given_before(model, **options):
    return NewtonCG(model), loss_of(torch.compile(model, **options))


def given_after(model, **options):
    compiled = torch.compile(model, **options)
    return NewtonCG(model), loss_of(compiled)


def in_place(model, **options):
    model.compile(**options)
    return NewtonCG(model), loss_of(model)


def in_place_later(model, **options):
    optimizer = NewtonCG(model)
    model.compile(**options)
    return optimizer, loss_of(model)


def with_the_loss(model, **options):
    return NewtonCG(model), torch.compile(loss_of(model), **options)


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()


def train(task, how, steps, **options):
    """Return the model, the backend, the optimizer, and whether each step ran compiled."""
    model, backend, compiled = task.model(), Counter(), []
    optimizer, loss = how(model, backend=backend, **options)
    for step in range(steps):
        before = backend.runs
        optimizer.zero_grad()
        loss(*task.batch(step)).backward()
        optimizer.step()
        compiled.append(backend.runs > before)
    return model, backend, optimizer, compiled


@pytest.mark.parametrize(
    ("task", "how"),
    [
        *((MLP, how) for how in (given_compiled, given_before, given_after)),
        *((MLP, how) for how in (in_place, in_place_later)),
        *((SEQUENTIAL, how) for how in (given_compiled, given_before, given_after)),
    ],
    ids=lambda value: getattr(value, "__name__", "own" if value is MLP else "sequential"),
)
def test_nine_steps_in_ten_run_compiled(task, how):
    steps = 100 if how is given_before else 40
    model, backend, _, compiled = train(task, how, steps, fullgraph=True)
    assert sum(compiled) >= 0.9 * steps
    assert sum(compiled[:40]) >= 36
    assert backend.graphs <= 2
    task.assert_learnt(model)


def test_a_compiled_function_that_holds_the_loss_runs_uncompiled_only_to_be_probed():
    model, backend, _, compiled = train(MLP, with_the_loss, 100)
    assert sum(compiled) >= 90
    assert backend.graphs == 1
    MLP.assert_learnt(model, 0.5)


def test_a_compiled_recurrence_is_solved_uncompiled():
    model, backend, optimizer, _ = train(RNN, given_compiled, 5)
    assert optimizer.last_step.cg_iterations
    assert backend.graphs <= 3
    assert gap(model, RNN.trained(5), RNN.model()) < 1e-3
