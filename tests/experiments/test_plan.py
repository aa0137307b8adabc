import math

import pytest

from newtoncg.errors import InputError
from newtoncg.experiments.contenders import read_contender
from newtoncg.experiments.plan import Plan
from newtoncg.experiments.records import Point, Result


def plan(*names, rates=(), seeds=(0,), clip=None):
    contenders = {name: read_contender(name) for name in names}
    return Plan(contenders=contenders, rates=rates, seeds=seeds, epochs=4, batch_size=8, clip=clip)


class Bench:
    """Stands in for training, with a loss that is lowest at the rate 0.1."""

    def __init__(self):
        self.done = []

    def finished(self, run):
        return next((result for result in self.done if result.run == run), None)

    def result(self, run):
        if not self.finished(run):
            loss = abs(math.log10(run.lr) + 1)
            point = Point(step=1, epoch=1, seconds=1, train_loss=1, validation={"loss": loss})
            self.done.append(Result(run=run, steps=1, seconds=1, curve=[point]))
        return self.finished(run)


def test_the_search_widens_past_its_edge_and_only_the_best_rate_meets_more_seeds():
    newton, adam = plan("newton-cg", "adam", seeds=(5, 6)).carry_out(Bench().result)
    assert [result.run.lr for result in adam.search] == [3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3]
    assert {result.run.seed for result in adam.search} == {5}
    assert [(result.run.lr, result.run.seed) for result in adam.runs] == [(0.1, 5), (0.1, 6)]
    assert (len(adam.discarded), newton.search) == (6, [])


def test_listed_rates_are_not_widened_and_spare_newton_cg_and_fixed_rates():
    entries = plan("adam", "newton-cg", "sgd@2", rates=[1e-3, 1e-2]).carry_out(Bench().result)
    assert [entry.runs[0].run.lr for entry in entries] == [1e-2, 1, 2]
    assert [len(entry.search) for entry in entries] == [2, 0, 0]


def test_a_chain_borrows_the_search_and_validates_at_the_same_places():
    bench = Bench()
    adam, chain = plan("adam", "adam:1+newton-cg", clip=2).carry_out(bench.result)
    run = chain.runs[0].run
    stages = [(s.optimizer, s.lr, s.epochs, s.points, s.clip) for s in (*run.before, run)]
    assert stages == [("adam", 0.1, 1, 5, 2), ("newton-cg", 1, 3, 15, None)]
    assert (adam.runs[0].run.points, chain.search) == (20, adam.search)
    assert len(bench.done) == len(adam.search) + 1


def test_a_chain_must_leave_time_for_its_last_optimizer():
    with pytest.raises(InputError, match="give --epochs above 4"):
        plan("adam:3+sgd:1+newton-cg")


def test_the_runs_left_are_foreseen_without_doing_any():
    bench = Bench()
    assert len(plan("newton-cg", "adam", seeds=(0, 1)).unfinished(bench.finished)) == 2 + 5 + 1
    assert bench.done == []
    plan("newton-cg", "adam").carry_out(bench.result)
    assert plan("newton-cg", "adam").unfinished(bench.finished) == []
    left = plan("newton-cg", "adam", seeds=(0, 1)).unfinished(bench.finished)
    assert [(run.lr, run.seed) for run in left] == [(1, 1), (0.1, 1)]
