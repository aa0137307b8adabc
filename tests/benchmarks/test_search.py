"""The searches and the measure, on losses with a planted best."""

import math
from dataclasses import replace

import pytest

from benchmarks.race.page import outline
from benchmarks.race.runs import Result, Run
from benchmarks.race.search import Search, climb
from benchmarks.race.standings import Lead, lead
from benchmarks.race.workloads.catalogue import Workload

WORKLOAD = Workload("Kind", "", None, steps=1000, batch=1)
PARTS = "matrix", "embedding", "head"


def result(run, loss, pace=1.0, yardstick=1.0):
    curve = [[run.steps, run.steps * pace * yardstick, loss]] if math.isfinite(loss) else []
    return Result(run, curve, yardstick)


def distance(settings, best):
    return sum(math.log(settings[name] / value) ** 2 for name, value in best.items())


@pytest.mark.parametrize("rate", [0.003 / 64, 0.003, 0.003 * 32])
def test_every_setting_is_found_however_far_and_the_rate_again_at_the_budget(rate):
    best, tried = {"embedding": 27, "head": 1 / 9, "warm_up": 0.3}, []

    def evaluate(run):
        tried.append(run)
        own = best | {"lr": rate * (4 if run.steps < 1000 else 1)}
        return result(run, 1000 / run.steps + distance(run.settings, own) / 100)

    found = Search(WORKLOAD, PARTS, evaluate).best("adamw").run
    assert found.steps == 1000
    assert distance(found.settings, best | {"lr": rate}) < 1e-6
    rates = [run.settings["lr"] for run in tried if run.steps == 1000]
    assert min(rates) < found.settings["lr"] < max(rates)


def test_a_search_that_starts_in_divergence_goes_down():
    def evaluate(run):
        lr = run.settings["lr"]
        return result(run, distance(run.settings, {"lr": 1 / 32}) if lr < 0.2 else math.inf)

    assert climb(evaluate, Run("adamw", 9, 0, {"lr": 1}), ["lr"]).run.settings["lr"] == 1 / 32


def test_a_peer_that_overfits_gets_a_shorter_run():
    def evaluate(run):
        return result(run, 1 + distance({"steps": run.steps}, {"steps": 250}))

    assert Search(WORKLOAD, PARTS, evaluate).best("adamw").run.steps == 250


@pytest.mark.parametrize("gain", [0.6, 1.5, 3.0, 11.0])
def test_the_lead_is_a_little_under_the_planted_one_on_any_machine(gain):
    def evaluate(run):
        if run.optimizer == "adamw":
            return result(run, run.steps**-0.1)
        return result(run, (gain * run.steps) ** -0.1, pace=1.25, yardstick=3)

    found = lead(Search(WORKLOAD, PARTS, evaluate), "adamw", 0)
    assert gain / 1.15 < found.steps <= gain
    assert found.time == pytest.approx(found.steps / 1.25)


def test_a_miss_ranks_last_and_is_never_left_out():
    def evaluate(run):
        return result(run, (run.steps / (1 if run.optimizer == "adamw" else 3)) ** -0.1)

    assert lead(Search(replace(WORKLOAD, overfits=False), PARTS, evaluate), "adamw", 0) == Lead()
    assert outline([2.0, 0.0, 1.5, 0.9]) == "2 of 4, 0.90×, miss"
