"""Races between scripted optimizers, whose right standings are known beforehand."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.race.standings import Entrant, race, set_course
from newtoncg.experiments.records import Point, Result, Run, Target
from newtoncg.experiments.search import rates_around

BUDGET = Run(optimizer="pacemaker", epochs=8, batch_size=64)
PACEMAKER = Entrant([BUDGET, replace(BUDGET, batch_size=32)], rates_around(1e-3), persistent=True)


class Script:
    """The loss is 1 / (gain · epochs), and worse away from rate 0.01 and batch size 64."""

    def __init__(self, gains, cost=1.0):
        self.gains, self.cost, self.runs = gains, cost, []

    def __call__(self, run):
        self.runs.append(run)
        gains, cost = ([1, 2, 0.5], 1) if run.optimizer == "pacemaker" else (self.gains, self.cost)
        penalty = (1 + abs(math.log10((run.lr or 0.01) / 0.01))) * 64 / run.batch_size
        point = Point(
            step=round(100 * run.epochs),
            epoch=run.epochs,
            seconds=cost * run.epochs,
            train_loss=1.0,
            validation={"loss": penalty / (gains[run.seed] * run.epochs), "accuracy": 0.5},
        )
        return Result(run=run, steps=point.step, seconds=point.seconds, curve=[point])

    def race(self, **traits):
        entrant = Entrant([replace(BUDGET, optimizer="rival")], **traits)
        return race(self, entrant, set_course(self, PACEMAKER, 3), 3)


def seconds(standing):
    return [point and point.seconds for point in standing.finishes]


def test_the_target_is_the_tuned_pacemakers_median():
    course = set_course(Script([]), PACEMAKER, 3)
    assert (course.target, course.seconds) == (Target("loss", 1 / 8), 8)
    assert (course.chosen.run.lr, course.chosen.run.batch_size) == (0.01, 64)
    assert [result.run.lr for result in course.search] == [
        *(1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2),
        *(3e-3, 1e-2, 3e-2),
    ]


def test_the_pacemaker_may_shorten_its_schedule_and_pays_once_for_each_run():
    script = Script([])
    standing = race(script, PACEMAKER, set_course(script, PACEMAKER, 3), 3)
    assert seconds(standing) == pytest.approx([8, 4, 16])
    assert standing.search_seconds == pytest.approx(9 * 8 + 4 + 4 * 2**0.5)


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.floats(0.51, 20), min_size=3, max_size=3))
def test_each_seed_finds_the_shortest_schedule_that_is_enough(gains):
    for found, gain in zip(seconds(Script(gains).race()), gains, strict=True):
        assert 8 - 1e-9 <= found * gain <= 8 * 2**0.5 + 1e-9


def test_only_a_persistent_entrant_goes_on_after_its_first_seed_missed():
    assert seconds(Script([0.1, 1, 1]).race()) == [None]
    assert seconds(Script([0.1, 1, 1]).race(persistent=True)) == [None, 8, 8]


def test_a_setting_with_a_higher_loss_may_win_on_the_clock():
    script = Script([1, 1, 1])

    def dear_at_64(run):
        script.cost = 2.9 if run.batch_size == 64 else 1
        return script(run)

    runs = [replace(run, optimizer="rival") for run in PACEMAKER.runs]
    course = set_course(script, PACEMAKER, 3)
    assert seconds(race(dear_at_64, Entrant(runs), course, 1)) == [2.9 * 8]
    assert seconds(race(dear_at_64, Entrant(runs, persistent=True), course, 1)) == [16]


def test_an_entrant_that_overfits_finds_a_shorter_schedule():
    script = Script([1, 1, 1])

    def overfitting(run):
        result = script(run)
        (last,) = result.curve
        early = replace(last, seconds=last.seconds / 2, validation={"loss": run.epochs / 20})
        return replace(result, curve=[early, replace(last, validation={"loss": 9.0})])

    entrant = Entrant([replace(BUDGET, optimizer="rival")])
    standing = race(overfitting, entrant, set_course(script, PACEMAKER, 3), 1)
    assert standing.finishes[0].validation["loss"] <= 1 / 8


def test_a_slow_entrant_is_cut_to_the_pacemakers_seconds():
    script = Script([1, 1, 1], cost=10)
    standing = script.race(rates=rates_around(1e-2), slow=True)
    *_, search, last = (result.seconds for result in standing.search)
    assert seconds(standing) == [None]
    assert search == pytest.approx(4)
    assert 3 * 8 / 2**0.5 < last <= 3 * 8


def test_a_fixed_target_is_kept_and_a_hopeless_climb_is_skipped():
    target, script = Target("accuracy", 0.99), Script([])
    pacemaker = Entrant([replace(BUDGET, target=target)], rates_around(1e-2), longest=4)
    standing = race(script, pacemaker, set_course(script, pacemaker, 3), 3)
    assert (standing.target, seconds(standing)) == (target, [None])
    assert [run.epochs for run in script.runs] == [8] * 5 + [32]


def test_a_portable_entrant_is_not_limited_by_the_pacemakers_seconds():
    assert seconds(Script([0.6] * 3, cost=4).race()) == [None]
    assert seconds(Script([0.6] * 3, cost=4).race(portable=True)) == [4 * 16] * 3


@pytest.mark.parametrize("whole", [False, True])
def test_only_a_whole_entrants_run_of_the_budget_goes_on_after_the_target(whole):
    script = Script([0.6] * 3)
    script.race(whole=whole)
    unstopped = {run.epochs for run in script.runs if run.optimizer == "rival" and not run.target}
    assert unstopped == ({8} if whole else set())


def test_a_standing_keeps_each_seeds_longest_run():
    standing = Script([0.1, 2, 0.1]).race(persistent=True)
    assert [result.run.epochs for result in standing.longest] == [16, 4, 16]
