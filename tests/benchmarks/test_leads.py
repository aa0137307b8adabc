"""How misses enter the benchmark's leads, means and goals."""

from types import SimpleNamespace

import pytest

from benchmarks.race import scores
from benchmarks.race.page import goals, leads
from benchmarks.race.standings import Standing
from benchmarks.race.workloads import catalogue
from newtoncg.experiments.records import Point, Result, Run, Target


@pytest.fixture
def score():
    """Make a score from each seed's steps, at one a second. A seed of None failed for 100."""

    def result(steps):
        loss, steps = (0, steps) if steps else (2, 100)
        point = Point(step=steps, epoch=1, seconds=1, train_loss=1, validation={"loss": loss})
        run = Run(optimizer="", epochs=1, batch_size=1)
        return Result(run=run, steps=steps, seconds=1, curve=[point])

    def make(*seeds):
        results = list(map(result, seeds))
        standing = Standing(Target("loss", 1), results, results, [], False)
        return scores.Score(standing, pace=1.0)

    return make


@pytest.mark.parametrize(
    ("ours", "rival", "text"),
    [
        ((5, 10, 90), (20,), "2.00×"),
        ((5, 10, None), (20,), "under 0.20×"),
        ((10,), (15, 20, None), "over 2.00×"),
        ((10,), (None,), "over 10.00×"),
        ((None,), (None,), "both missed (1.00×)"),
    ],
)
def test_one_missed_seed_shows_in_the_lead(score, ours, rival, text):
    assert str(leads.lead(score(*ours), score(*rival))) == text


def test_a_mean_keeps_every_miss_and_leaves_nothing_out():
    lead, mean = leads.Lead, leads.mean_of
    assert str(mean([lead(2), lead(8)])) == "4.00×"
    assert str(mean([lead(2), lead(8, we_missed=True)])) == "under 4.00×"
    assert str(mean([lead(2, they_missed=True), lead(8, we_missed=True)])).startswith("both")
    assert mean([lead(2), None]) is None


def test_a_goal_is_met_only_with_every_workload_and_no_miss(score):
    def board(name, workload):
        scores = {name: score(1000) for name in ("adamw", "soap", "muon", "closure")}
        constant = score(1).standing.finals
        return SimpleNamespace(
            name=name,
            workload=workload,
            scores=scores | {"newton-cg": score(10, 10, 10)},
            unscheduled=dict.fromkeys(("adamw:constant", "newton-cg:constant"), constant),
            step_cost=1.1,
            memory=1.2,
        )

    def verdicts(boards):
        rows = goals.goals(boards).splitlines()[2:]
        return [row.split("|")[-2].strip() for row in rows]

    boards = {name: board(name, w) for name, w in catalogue.WORKLOADS.items()}
    assert set(verdicts(list(boards.values()))) == {"met"}
    gpt = boards.pop("imdb-gpt2")
    assert verdicts(list(boards.values()))[:4] == ["open", "not measured", "not measured", "open"]
    gpt.scores["newton-cg"] = score(10, 10, None)
    assert verdicts([*boards.values(), gpt])[:7] == ["missed"] * 4 + ["met"] + ["missed"] * 2
