"""Whole races, on a tiny model."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.race import runs
from benchmarks.race.optimizers import FIRST, build
from benchmarks.race.page import tables
from benchmarks.race.standings import read_boards
from benchmarks.race.track import Track
from benchmarks.race.workloads.catalogue import WORKLOADS, Workload, large, quick
from benchmarks.race.workloads.task import supervised
from newtoncg.errors import InputError

IDS = torch.randint(9, (300, 3), generator=torch.Generator().manual_seed(0))


def tiny(seen=None):
    model = nn.Sequential()
    model.words = nn.Sequential(nn.Embedding(9, 4), nn.Flatten(), nn.Linear(12, 4), nn.Dropout())
    model.hidden, model.output = nn.Linear(4, 4), nn.Linear(4, 2)

    def loss(rows):
        value = F.cross_entropy(model(IDS[rows]), IDS[rows, 0] % 2)
        if seen is not None and model.training:
            seen.append((rows.tolist(), value.item()))
        return value

    return supervised(model, [3] * len(IDS), 50, loss)


TINY = Workload("Tiny", "", tiny, steps=12, batch=8, adamw=("lr",), points=2)


def test_optimizers_share_their_start_and_batches_and_never_train_on_held_rows():
    ours, theirs = [], []
    for seen, run in (ours, runs.Run("newton-cg", 40)), (theirs, runs.Run("adamw", 40, 0, FIRST)):
        runs.train(replace(TINY, task=lambda seen=seen: tiny(seen)), run, "cpu")
    assert ours[0] == theirs[0]
    assert [rows for rows, _ in ours] == [rows for rows, _ in theirs]
    assert min(row for rows, _ in ours for row in rows) == 50


def test_each_kind_of_weight_gets_its_own_rate():
    model = tiny().model
    (adamw,) = build(model, "adamw", FIRST | {"lr": 1, "embedding": 3, "head": 9}, 10)
    rates = {p: (g["lr"], g["weight_decay"]) for g in adamw.param_groups for p in g["params"]}
    weights = model.words[0].weight, model.hidden.weight, model.hidden.bias, model.output.weight
    assert [rates[weight] for weight in weights] == [(3, 0.01), (1, 0.01), (1, 0), (9, 0.01)]


def test_peers_run_once_and_the_tables_follow_from_the_file(tmp_path, monkeypatch):
    path = tmp_path / "tiny.jsonl"
    Track(TINY, path, "cpu", "").race(["adamw"], 1, ours=True)
    (board,) = read_boards(tmp_path, {"tiny": TINY})
    assert board.best("adamw").best < 0.6
    assert board.lead("adamw") is not None
    assert board.lead("muon") is None
    assert 0.5 < board.memory < 5
    assert "| Tiny | " in tables([board])["headline"]

    trained, train = set(), runs.train
    monkeypatch.setattr(runs, "train", lambda w, r, d: trained.add(r.optimizer) or train(w, r, d))
    track = Track(TINY, path, "cpu", "")
    track.forget_ours()
    track.race(["adamw"], 1, ours=True)
    assert trained == {"newton-cg"}
    (again,) = read_boards(tmp_path, {"tiny": TINY})
    assert again.lead("adamw").steps == board.lead("adamw").steps
    with pytest.raises(InputError, match="another workload"):
        Track(replace(TINY, steps=13), path, "cpu", "")


def test_the_large_form_has_every_workload_at_no_smaller_size():
    assert large().keys() == WORKLOADS.keys() > quick().keys()
    for name, workload in large().items():
        assert workload.steps >= WORKLOADS[name].steps
        assert {*workload.adamw} >= {*WORKLOADS[name].adamw}
