import io
import logging
import math

import numpy as np
import pytest
import torch

from newtoncg.training import progress
from newtoncg.training.loop import best_epoch, train_epochs
from newtoncg.training.optimizers import make_optimizer, schedule


class Slope:
    """One weight under a constant gradient of 10, with scripted validation losses."""

    def __init__(self, losses):
        self.model = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(self.model.weight)
        self.losses, self.weights = iter(losses), []

    def batches(self, random):
        return [np.arange(1)]

    def loss(self, rows):
        return 10 * self.model.weight.sum()

    def validate(self):
        self.weights.append(self.model.weight.item())
        return {"loss": next(self.losses)}


def train(losses, **options):
    task = Slope(losses)
    optimizer = torch.optim.SGD(task.model.parameters(), lr=1.0)
    return task, train_epochs(task, optimizer, len(losses), **options)


def test_the_best_epoch_is_kept():
    task, history = train([0.5, 0.2, 0.3])
    assert best_epoch(history) == 2
    assert task.model.weight.item() == task.weights[1] != task.weights[2]


def test_a_diverged_epoch_is_the_last_and_never_the_best():
    task, history = train([0.5, math.nan, 0.1])
    assert [epoch.diverged for epoch in history] == [False, True]
    assert task.model.weight.item() == task.weights[0]


def test_clipping_bounds_the_step():
    assert train([1.0])[0].weights == [-10]
    assert train([1.0], clip=0.5)[0].weights == pytest.approx([-0.5])


def rates(name):
    optimizer = make_optimizer(torch.nn.Linear(1, 1), name, lr=2.0)
    for step in range(100):
        schedule(optimizer, step, 100)
        yield optimizer.param_groups[0]["lr"]


@pytest.mark.parametrize("name", ["newton-cg", "adam"])
def test_the_rate_warms_up_and_decays_linearly(name):
    expected = np.interp(np.arange(100), [-1, 4, 100], [0, 2, 0])
    assert list(rates(name)) == pytest.approx(expected)


def test_the_classic_algorithm_keeps_its_rate():
    assert set(rates("classic")) == {2.0}


def test_a_terminal_gets_a_bar_with_loss_and_time_left(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    train([1.0])
    assert "100%, epoch 1, loss 0.0000, 0:00:00 left" in terminal.getvalue()


def test_a_log_file_gets_plain_lines(monkeypatch, caplog, capsys):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(progress, "_LINE_INTERVAL", -1)
    train([1.0, 1.0])
    assert "50%, epoch 1, loss 0.0000" in caplog.text
    assert capsys.readouterr().err == ""
