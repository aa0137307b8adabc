"""Copying and saving a model and its optimizer, at any moment."""

import copy
import gc
import io
import pickle

import pytest
import torch

from newtoncg import NewtonCG
from tests.loops.kit import MLP, RNN, TRANSFORMER, assert_same

both = pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])


def reloaded(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@both
@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair))])
@pytest.mark.parametrize("steps", [0, 4])
def test_a_copy_of_model_and_optimizer_goes_on_alike(task, twin_of, steps):
    model = task.model()
    task.run(model, optimizer := NewtonCG(model), steps)
    twin, twins_optimizer = twin_of((model, optimizer))
    task.run(twin, twins_optimizer, range(4, 12))
    task.run(model, optimizer, range(4, 12))
    assert_same(twin, model)


@pytest.mark.parametrize("task", [MLP, TRANSFORMER, RNN], ids=["mlp", "transformer", "rnn"])
def test_a_resumed_run_equals_an_unbroken_one(task):
    model = task.model()
    optimizer = NewtonCG(model, weight_decay=0.1)
    for steps in range(0), range(1), range(1, 7), range(7, 14):
        task.run(model, optimizer, steps)
        saved = reloaded([model.state_dict(), optimizer.state_dict()], weights_only=True)
        model = task.model()
        optimizer = NewtonCG(model)
        model.load_state_dict(saved[0])
        optimizer.load_state_dict(saved[1])
    assert_same(model, task.trained(14, weight_decay=0.1))


@pytest.fixture
def no_collector():
    """Also hide all earlier objects from `gc.get_objects`, which makes it fast."""
    gc.freeze()
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()


@both
@pytest.mark.usefixtures("no_collector")
def test_tensors_do_not_pile_up(task):
    def tensors():
        return sum(issubclass(type(each), torch.Tensor) for each in gc.get_objects())

    model = task.model()
    task.run(model, optimizer := NewtonCG(model), 12)
    before = tensors()
    task.run(model, optimizer, range(12, 24))
    assert tensors() <= before
