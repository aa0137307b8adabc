"""A loop that calls `backward` and `step`, with what such loops usually add."""

import itertools
import math
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from newtoncg import NewtonCG
from tests.loops.kit import (
    MLP,
    RNN,
    TRANSFORMER,
    Mlp,
    assert_same,
    gap,
    weights,
)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-7), (torch.float32, 1e-2)])
@pytest.mark.parametrize("task", [MLP, TRANSFORMER, RNN], ids=["mlp", "transformer", "rnn"])
def test_four_accumulated_batches_equal_one(task, dtype, tolerance):
    task = replace(task, dtype=dtype)
    whole = task.trained(25)
    task.assert_learnt(whole, 0.9)
    assert gap(task.trained(25, parts=4), whole, task.model()) < tolerance


def test_clipping_is_obeyed_but_does_not_shorten_the_steps():
    task = replace(MLP, dtype=torch.float64)
    model = task.model()
    reports = task.run(model, NewtonCG(model), 25, clip=0.01)
    assert [report.gradient_norm for report in reports] == pytest.approx([0.01] * 25, rel=1e-4)
    task.assert_learnt(model)
    assert gap(model, task.trained(25, clip=1e-5), task.model()) < 1e-7


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(dtype, scaled):
    model = MLP.model()
    optimizer, scaler = NewtonCG(model), torch.amp.GradScaler("cpu", 256.0, enabled=scaled)
    for step in range(40):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype):
            loss = MLP.loss(model, step)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    MLP.assert_learnt(model)
    assert gap(model, MLP.trained(40), MLP.model()) < 0.2


@pytest.mark.parametrize("clear", ["optimizer", "model", "model, in place"])
@pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])
def test_a_step_that_the_scaler_skips_leaves_no_trace(task, clear):
    model = task.model()
    optimizer, scaler = NewtonCG(model), torch.amp.GradScaler("cpu")
    for step in (None, 0, 1, None, 2, 3, 4):
        (optimizer if clear == "optimizer" else model).zero_grad(clear != "model, in place")
        loss = task.loss(model, 99) * 1e36 if step is None else task.loss(model, step)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() == 2**14
    assert gap(model, task.trained(5), task.model()) < 1e-3


def test_a_step_leaves_the_generator_alone():
    model = Mlp(lambda _: nn.Dropout(0.3))
    optimizer = NewtonCG(model)
    for step in range(4):
        MLP.loss(model, step).backward()
        state = torch.get_rng_state()
        optimizer.step()
        assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])
def test_a_nan_batch_moves_no_weight(task):
    model = task.model()
    optimizer = NewtonCG(model, weight_decay=0.1)
    for step in range(20):
        before, (x, y) = weights(model), task.batch(step)
        optimizer.zero_grad()
        task.criterion(model(x * math.nan), y).backward()
        optimizer.step()
        assert optimizer.last_step.skipped
        assert weights(model).equal(before)
        assert not task.run(model, optimizer, [step])[0].skipped
    task.assert_learnt(model, 0.9)


def test_groups_with_the_model():
    model = MLP.model()
    groups = [{"params": model.body.parameters()}, {"params": model.head.parameters(), "lr": 0.0}]
    MLP.run(model, NewtonCG(groups, model=model), 40)
    assert_same(model.head, MLP.model().head)
    MLP.assert_learnt(model, 0.9)


@pytest.mark.parametrize("bare", [True, False])
@pytest.mark.parametrize("backward", [True, False])
def test_a_closure_runs_once_and_may_call_backward(backward, bare):
    model, calls = MLP.model(), []
    optimizer = NewtonCG(model.parameters() if bare else model)

    def closure():
        calls.append(loss := MLP.loss(model, len(calls)))
        if backward:
            optimizer.zero_grad()
            loss.backward()
        return loss

    for _ in range(15):
        assert optimizer.step(closure) == calls[-1]
    assert len(calls) == 15
    assert_same(model, MLP.trained(15))


@pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])
def test_layers_unfrozen_on_the_way_begin_to_train(task):
    model = task.model().requires_grad_(False)
    model.head.requires_grad_()
    optimizer, first = NewtonCG(model), next(model.parameters())
    task.run(model, optimizer, 14)
    assert first.equal(next(task.model().parameters()))
    model.requires_grad_()
    task.run(model, optimizer, range(14, 17))
    assert not first.equal(next(task.model().parameters()))
    task.run(model, optimizer, range(17, 40))
    task.assert_learnt(model)


def test_two_optimizers_share_one_model():
    model = MLP.model()
    optimizers = [NewtonCG(part.parameters(), model=model) for part in (model.body, model.head)]
    for step in range(40):
        model.zero_grad()
        MLP.loss(model, step).backward()
        for optimizer in optimizers:
            optimizer.step()
    MLP.assert_learnt(model)
    assert not model.body[0].weight.equal(MLP.model().body[0].weight)


@pytest.mark.parametrize("task", [MLP, TRANSFORMER, RNN], ids=["mlp", "transformer", "rnn"])
def test_bare_parameters_train_as_the_model_does(task):
    model = task.model()
    task.run(model, NewtonCG(model.parameters()), 12)
    assert_same(model, task.trained(12))


def test_the_model_is_neither_run_nor_marked():
    model, calls = MLP.model(), []
    model.register_forward_hook(lambda *_: calls.append(1))
    before = [dict(vars(module)) for module in model.modules()]
    MLP.run(model, NewtonCG(model), 25)
    assert len(calls) == 25
    assert [vars(module) for module in model.modules()] == before


def test_ten_skipped_steps_in_a_row_warn_once():
    model = MLP.model()
    MLP.run(model, optimizer := NewtonCG(model), 3)

    def spoil(steps):
        for step in range(steps):
            (MLP.loss(model, step) * math.nan).backward()
            optimizer.step()

    spoil(9)
    MLP.run(model, optimizer, 1)
    spoil(9)
    with pytest.warns(UserWarning, match="skipped 10 steps in a row"):
        spoil(1)
    spoil(5)


@pytest.mark.parametrize("step", [0, 5])
def test_learning_goes_on_after_ctrl_c_anywhere_in_a_step(step):
    class Interrupting(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if func.namespace == "aten" and next(calls) == moment:
                raise KeyboardInterrupt
            return func(*args, **kwargs or {})

    for moment in range(0, 150, 13):  # noqa: B007
        model, calls = MLP.model(), itertools.count()
        MLP.run(model, optimizer := NewtonCG(model), step)
        MLP.loss(model, step).backward()
        with pytest.raises(KeyboardInterrupt), Interrupting():
            optimizer.step()
        MLP.run(model, optimizer, range(step, 40))
        MLP.assert_learnt(model)


def test_cg_max_iter_without_a_closure_warns():
    model = MLP.model()
    with pytest.warns(UserWarning, match="solves only in step") as caught:
        MLP.run(model, NewtonCG(model, cg_max_iter=3), 3)
    assert len(caught) == 1
