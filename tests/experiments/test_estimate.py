from types import SimpleNamespace

import pytest

from newtoncg.experiments import execute
from newtoncg.experiments.records import Run, Stage
from newtoncg.training.optimizers import make_optimizer
from tests.planted import Bowl


def test_steps_and_validations_are_timed_once_for_each_optimizer(monkeypatch):
    clock, tasks = SimpleNamespace(now=0.0), []

    class Slow(Bowl):
        """An epoch of ten steps takes one second on the clock, and a validation three."""

        def loss(self, rows):
            clock.now += 0.1
            return super().loss(rows)

        def validate(self):
            clock.now += 3
            tasks.append(self)
            return super().validate()

    monkeypatch.setattr(execute, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    runs = [Run(optimizer="sgd", lr=lr, epochs=5, points=2, batch_size=2) for lr in (0.1, 1)]
    first = Stage(optimizer="sgd", epochs=0.1, points=1)
    runs.append(Run(optimizer="adam", epochs=2, points=1, batch_size=2, before=(first,)))
    seconds = execute.estimate(runs, Slow, make_optimizer)
    assert seconds == pytest.approx(2 * (5 + 6) + (0.1 + 3) + (2 + 3))
    assert len(tasks) == 2
