"""A loop that calls `backward` and `step`, with what such loops usually add."""

import math
from dataclasses import replace

import pytest
import torch
from torch import nn

from newtoncg import NewtonCG
from tests.loops.kit import (
    MLP,
    RNN,
    TRANSFORMER,
    Mlp,
    assert_same,
    count_passes,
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


@pytest.mark.parametrize(
    ("grad", "training"), [(False, True), ("inference", False), (True, False), (True, True)]
)
@pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])
def test_evaluation_between_steps_changes_nothing(task, grad, training):
    model = task.model()
    optimizer = NewtonCG(model)
    for step in range(5):
        model.train(training)
        with torch.inference_mode() if grad == "inference" else torch.set_grad_enabled(grad):
            task.loss(model, 99, slice(5)).item()
        task.run(model.train(), optimizer, [step])
    assert_same(model, task.trained(5))


def test_evaluation_between_backward_and_step_changes_nothing():
    def build():
        return Mlp(lambda _: nn.Dropout(0.3))

    task = replace(MLP, build=build)
    model = task.model()
    optimizer = NewtonCG(model)
    for step in range(8):
        optimizer.zero_grad()
        task.loss(model, step).backward()
        task.held_out(model.eval())
        model.train()
        optimizer.step()
    assert_same(model, task.trained(8))


def test_a_step_leaves_the_generator_alone():
    model = Mlp(lambda _: nn.Dropout(0.3))
    optimizer = NewtonCG(model)
    for step in range(4):
        MLP.loss(model, step).backward()
        state = torch.get_rng_state()
        optimizer.step()
        assert torch.get_rng_state().equal(state)


def test_the_loss_prints_and_converts_as_usual():
    model, twin = MLP.model(), MLP.model()
    optimizer = NewtonCG(model)
    loss, usual = MLP.loss(model, 0), MLP.loss(twin, 0)
    for _ in range(2):
        assert (f"{loss:.3f}", f"{loss}", repr(loss)) == (f"{usual:.3f}", f"{usual}", repr(usual))
        assert loss.item() == loss.detach().numpy() == loss.tolist() == usual.item()
        assert type(loss.detach()) is torch.Tensor
        if model.head.weight.grad is None:
            loss.backward()
            optimizer.step()
    assert type(loss) is torch.Tensor


def test_ordinary_steps_take_one_forward_and_one_backward_pass():
    model = MLP.model()
    optimizer, (forwards, backwards) = NewtonCG(model), count_passes(model.head)
    counts = []
    for step in range(100):
        forwards.clear()
        MLP.run(model, optimizer, [step])
        counts.append(len(forwards))
    assert len(backwards) == 100
    assert counts[0] > 1
    assert counts.count(1) >= 80
    assert counts[50:].count(1) >= 45


@pytest.mark.parametrize("task", [MLP, RNN], ids=["mlp", "rnn"])
def test_a_nan_batch_moves_no_weight(task):
    model = task.model()
    optimizer, (forwards, _) = NewtonCG(model, weight_decay=0.1), count_passes(model.head)
    probing = set()
    for step in range(20):
        before, (x, y) = weights(model), task.batch(step)
        optimizer.zero_grad()
        task.criterion(model(x * math.nan), y).backward()
        optimizer.step()
        assert optimizer.last_step.skipped
        assert weights(model).equal(before)
        forwards.clear()
        assert not task.run(model, optimizer, [step])[0].skipped
        probing.add(len(forwards) > 1)
    assert probing == {False, True}
    task.assert_learnt(model, 0.9)


def test_groups_with_the_model():
    model = MLP.model()
    groups = [{"params": model.body.parameters()}, {"params": model.head.parameters(), "lr": 0.0}]
    MLP.run(model, NewtonCG(groups, model=model), 40)
    assert_same(model.head, MLP.model().head)
    MLP.assert_learnt(model, 0.9)


@pytest.mark.parametrize("backward", [True, False])
def test_a_closure_runs_once_and_may_call_backward(backward):
    model, calls = MLP.model(), []
    optimizer = NewtonCG(model)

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


def test_without_the_model_step_says_to_pass_it():
    model = MLP.model()
    with pytest.raises(TypeError, match=r"NewtonCG\(model\)"):
        MLP.run(model, NewtonCG(model.parameters()), 1)


def test_a_forward_pass_that_does_not_repeat_is_refused():
    model, generator = MLP.model(), torch.Generator()
    model.body.register_forward_hook(lambda _, x, y: y + torch.randn(y.shape, generator=generator))
    with pytest.raises(RuntimeError, match="does not repeat"):
        MLP.run(model, NewtonCG(model), 1)


def test_a_model_that_is_never_called_is_refused():
    model = MLP.model()
    with pytest.raises(RuntimeError, match=r"saw no backward\(\) through Linear"):
        MLP.run(model, NewtonCG(model.parameters(), model=nn.Linear(1, 1)), 10)
