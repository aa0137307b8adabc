"""Copying, saving and dropping a model and its optimizer, at any moment."""

import copy
import gc
import io
import pickle
import weakref

import pytest
import torch

from newtoncg import NewtonCG
from tests.loops.kit import MLP, RNN, TRANSFORMER, assert_same

both = pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])


def reloaded(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@both
def test_the_model_copies_and_pickles_at_any_moment(task):
    model = task.model()
    optimizer = NewtonCG(model)

    def check():
        assert b"newtoncg" not in pickle.dumps(model)
        for twin in copy.deepcopy(model), reloaded(model, weights_only=False):
            assert_same(twin, model)
            loss = task.loss(twin, 99)
            assert type(loss) is torch.Tensor
            loss.backward()

    for step in range(3):
        optimizer.zero_grad()
        check()
        loss = task.loss(model, step)
        assert reloaded(loss, weights_only=True) == loss
        check()
        loss.backward()
        check()
        optimizer.step()
    assert_same(model, task.trained(3))


@both
@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair))])
def test_a_copy_of_model_and_optimizer_goes_on_alike(task, twin_of):
    model = task.model()
    task.run(model, optimizer := NewtonCG(model), 4)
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
@pytest.mark.parametrize("steps", [0, 3])
@pytest.mark.usefixtures("no_collector")
def test_a_dropped_optimizer_leaves_nothing_behind(task, steps):
    def attributes():
        return [{k for k, v in vars(m).items() if v is not None} for m in model.modules()]

    model = task.model()
    before = attributes()
    task.run(model, optimizer := NewtonCG(model), steps)
    loss, dropped = task.loss(model, 0), weakref.ref(optimizer)
    del optimizer
    assert dropped() is None
    assert attributes() == before
    assert type(loss) is type(task.loss(model, 0)) is torch.Tensor


@both
@pytest.mark.usefixtures("no_collector")
def test_no_batch_outlives_its_step(task):
    model, seen = task.model(), []
    optimizer = NewtonCG(model)

    def note(module, inputs, output):
        seen.extend(weakref.ref(t.untyped_storage()) for t in (*inputs, output))

    model.register_forward_hook(note)
    model.head.register_forward_hook(note)
    for step in range(12):
        task.run(model, optimizer, [step])
        assert seen
        assert not any(reference() is not None for reference in seen)


@both
@pytest.mark.usefixtures("no_collector")
def test_tensors_do_not_pile_up(task):
    def tensors():
        return sum(issubclass(type(each), torch.Tensor) for each in gc.get_objects())

    def evaluated(batches):
        """With no `no_grad`, so that each batch has a graph."""
        for _ in range(batches):
            task.loss(model, 0).item()
        return tensors()

    model = task.model()
    task.run(model, optimizer := NewtonCG(model), 12)
    before = tensors()
    task.run(model, optimizer, range(12, 24))
    assert tensors() <= before
    assert evaluated(6) >= evaluated(6)
