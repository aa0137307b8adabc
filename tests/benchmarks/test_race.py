"""The benchmark's driver on a tiny planted workload."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.race import driver, files, timing
from benchmarks.race.page import leads, tables
from benchmarks.race.peers import build
from benchmarks.race.scores import read_boards
from benchmarks.race.track import Form, Track
from benchmarks.race.workloads import catalogue
from newtoncg.errors import InputError
from newtoncg.experiments.results import read_results, write_results
from newtoncg.training.optimizers import take_step

OURS = ("no-solve", "newton-cg")
PEERS = ("adamw",)


class Signs:
    """Tell the sign of a point's first coordinate."""

    def __init__(self, seed):
        torch.manual_seed(seed)
        self.model, self.points = torch.nn.Linear(4, 2), torch.randn(64, 4)
        self.lengths = np.ones(64)

    def loss(self, rows):
        points = self.points[rows]
        return torch.nn.functional.cross_entropy(self.model(points), (points[:, 0] > 0).long())

    def validate(self):
        return {"loss": self.loss(np.arange(64)).item()}


@pytest.fixture
def track(tmp_path, monkeypatch):
    """Make the track of a workload called signs, on a named machine."""

    def make(machine="here", seeds=1, **traits):
        workload = catalogue.Workload("Signs", Signs, examples=128, batch_sizes=(16, 8), **traits)
        monkeypatch.setitem(catalogue.WORKLOADS, "signs", workload)
        form = Form(share=1, seeds=seeds, batch_sizes=2, points=2, events=())
        return Track(workload, form, tmp_path / "signs.json", "cpu", machine)

    return make


def test_ours_joins_peers_from_another_machine_and_is_timed_and_forgotten(track, tmp_path):
    driver.run_workload(track("there", kind="Plain RNNs"), PEERS)
    here = track("here", kind="Plain RNNs")
    about, peers = read_results(here.path)
    with pytest.raises(InputError, match="muon cannot join"):
        driver.run_workload(here, ["muon"])
    driver.run_workload(here, (*PEERS, *OURS))
    assert leads.against(*read_boards(tmp_path), "adamw") is None
    driver.time_workload(here, again=False)

    (board,) = read_boards(tmp_path)
    assert {*board.scores} == {*PEERS, *OURS}
    assert board.timing.machine.endswith("here")
    adamw, timed = board.scores["adamw"], board.timing.optimizers["adamw"]
    assert adamw.seconds == [adamw.steps[0] * timed["pace"]]
    assert 4 * 40 < 1e6 * timed["megabytes"] < 4000  # Weights, gradient and two moments.
    assert board.step_cost > 0
    assert [result.steps for result in board.untuned.standing.finals] == [8]
    blocks = tables.tables([board])
    assert all("signs" in blocks[name] for name in ("summary", "untuned", "forms"))
    assert " of 1; median " in blocks["headline"]

    driver.time_workload(here, again=False)
    assert read_boards(tmp_path)[0].timing == board.timing

    retired = replace(peers[0], run=replace(peers[0].run, optimizer="newton-cg:long"))
    write_results(here.path, about, [*read_results(here.path)[1], retired])
    assert read_boards(tmp_path)[0].scores == board.scores
    files.forget(here.path, OURS)
    assert read_results(here.path) == (about, peers)
    assert not read_boards(tmp_path)[0].timing.optimizers


def test_a_costly_workload_has_few_seeds_and_skips_what_it_lacks(track, tmp_path):
    costly = track(seeds=3, rates={"adamw": 0.1}, costly=True)
    driver.run_workload(costly, driver.FORMS["full"].events)
    driver.time_workload(costly, again=False)
    (board,) = read_boards(tmp_path)
    assert {name: len(s.steps) for name, s in board.scores.items()} == {"adamw": 1, "newton-cg": 1}
    assert len(board.untuned.steps) == 1
    runs = [result.run for result in read_results(costly.path)[1]]
    budgets = [r for r in runs if (r.optimizer, r.seed, r.epochs) == ("newton-cg", 0, 2)]
    assert [(run.target, run.clip) for run in budgets] == [(None, None)]


def test_the_plain_loop_steps_on_the_loops_clipped_gradient(monkeypatch):
    norms = []

    class Spy(torch.optim.SGD):
        last_step = None

        def __init__(self, model):
            super().__init__(model.parameters())

        def step(self):
            norms.append(torch.nn.utils.get_total_norm([w.grad for w in task.model.parameters()]))

    task = Signs(0)
    monkeypatch.setattr("benchmarks.race.peers.NewtonCG", Spy)
    take_step(build(task.model, "no-solve", None), lambda: 99 * task.loss([0]), 1.0, 1.0)
    assert norms == [pytest.approx(1)]


def test_a_sample_of_batches_has_the_tokens_of_all():
    lengths = np.random.default_rng(0).lognormal(3, 0.5, 1000)
    batches = [np.array([row]) for row in range(1000)]
    sample = timing.representative(batches, lengths, 30)
    assert len(sample) == 30
    assert lengths[sample].mean() == pytest.approx(lengths.mean(), rel=0.02)
