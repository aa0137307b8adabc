"""The solve, from the loop's own passes."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from newtoncg import NewtonCG
from newtoncg.optim.forms.loop import Loop
from tests.loops.kit import MLP, RNN, ROWS, WORDS, Rnn, Task, count_passes, texts
from tests.optim import dense


def with_table(sparse):
    return Task(lambda: Rnn(nn.Embedding(WORDS, 3, sparse=sparse)), texts)


def by_hand(logits, labels):
    return -logits.log_softmax(1).gather(1, labels[:, None]).mean()


class Unrolled(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.RNNCell(3, 6), nn.Linear(6, 3)

    def forward(self, x):
        state = None
        for inputs in x.unbind(1):
            state = self.cell(inputs, state)
        return self.head(state)


CASES = {
    "rnn": (RNN, 1, {}),
    "lstm": (replace(RNN, build=partial(Rnn, kind=nn.LSTM)), 1, {}),
    "accumulated": (RNN, 2, {}),
    "dense table": (with_table(False), 1, {}),
    "sparse table": (with_table(True), 2, {}),
    "own loss": (replace(RNN, criterion=by_hand), 2, {}),
    "asked for": (MLP, 1, {"cg_max_iter": 3}),
    "autodiff": (MLP, 2, {"cg_max_iter": 3, "path": "autodiff", "weight_decay": 0.1}),
    "autodiff, own loss": (
        replace(MLP, criterion=by_hand),
        1,
        {"cg_max_iter": 3, "path": "autodiff"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_solve_runs_and_learns(name):
    task, parts, options = CASES[name]
    model = task.model()
    optimizer, (forwards, _) = NewtonCG(model, **options), count_passes(model.head)
    task.run(model, optimizer, 2, parts)
    forwards.clear()
    reports = task.run(model, optimizer, range(2, 16), parts)
    assert all(report.cg_iterations > 0 for report in reports)
    assert {report.path for report in reports} == {options.get("path", "cached")}
    assert len(forwards) == 14 * parts * (2 if "path" in options else 1)
    task.assert_learnt(model, 0.9)


def test_a_recurrence_written_as_a_loop_is_solved():
    task = replace(RNN, build=Unrolled)
    model = task.model()
    assert task.run(model, NewtonCG(model), 3)[-1].cg_iterations


@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
def test_the_solve_runs_under_a_scaler_and_clipping(dtype):
    model = RNN.model()
    optimizer, scaler = NewtonCG(model), torch.amp.GradScaler("cpu")
    for step in range(16):
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype, enabled=bool(dtype)):
            loss = RNN.loss(model, step)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 0.01)
        scaler.step(optimizer)
        scaler.update()
        assert step < 2 or optimizer.last_step.cg_iterations
    RNN.assert_learnt(model, 0.9)


@pytest.mark.parametrize("name", [name for name in CASES if name != "lstm"])
def test_the_curvature_is_the_dense_matrix(name, monkeypatch):
    task, parts, options = CASES[name]
    task, make, checked = replace(task, dtype=torch.float64), Loop.batch, []
    model, (x, y) = task.model(), task.batch(0)
    params = list(model.parameters())
    case = SimpleNamespace(outputs=lambda: model(x), params=params, axis=0, terms=ROWS)
    case.loss = lambda logits: F.cross_entropy(logits, y)
    gradient = dense.flat_grad(case.loss(case.outputs()), params)
    matrix = dense.projected_gauss_newton(case)

    def batch(*arguments):
        checked.append(made := make(*arguments))
        dense.assert_operator_is(made.system, gradient, matrix)
        return made

    monkeypatch.setattr(Loop, "batch", batch)
    task.run(model, NewtonCG(model, **{"cg_max_iter": 3} | options), 1, parts)
    assert checked


class Checkpointed(Rnn):
    def __init__(self, reentrant):
        super().__init__()
        self.reentrant = reentrant

    def forward(self, x):
        states = self.rnn(x)[0][:, -3:].mean(1)
        return checkpoint(self.head, states, use_reentrant=self.reentrant)


def test_a_checkpoint_that_is_not_reentrant_is_solved():
    model = Checkpointed(False)
    assert RNN.run(model, NewtonCG(model), 3)[-1].cg_iterations


@pytest.mark.parametrize(
    ("build", "dtype", "cause"),
    [
        (partial(Rnn, middle=nn.BatchNorm1d), None, "batch"),
        (Rnn, torch.float16, "float16"),
        (partial(Checkpointed, True), None, "reentrant"),
    ],
    ids=["batch norm", "float16", "reentrant"],
)
def test_a_model_that_cannot_be_solved_trains_on_with_one_warning(build, dtype, cause):
    task = replace(RNN, build=build)
    model = task.model()
    optimizer = NewtonCG(model)

    def train():
        for step in range(20):
            optimizer.zero_grad()
            with torch.autocast("cpu", dtype, enabled=bool(dtype)):
                loss = task.loss(model, step)
            loss.backward()
            optimizer.step()
            assert not optimizer.last_step.skipped

    with pytest.warns(UserWarning, match="goes on without its solve") as caught:
        train()
    (warning,) = (each for each in caught if "NewtonCG" in str(each.message))
    assert cause in str(warning.message).lower()
    assert not optimizer.last_step.cg_iterations
    task.assert_learnt(model, 0.9)
