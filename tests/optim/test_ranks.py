"""Two processes over gloo on loopback, against one process on the whole batch."""

import os
import subprocess
import sys
import warnings
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import parameters_to_vector

from newtoncg import ClassicNewtonCG, FullBatchNewtonCG, NewtonCG
from tests.optim import dense

ROWS = 8


class Tagger(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.table = nn.Embedding(60, 4, sparse=True)
        self.rnn = nn.RNN(4, 3, batch_first=True)
        self.head = nn.Linear(3, 3)
        self.rare = nn.Linear(3, 3)
        self.register_buffer("scale", torch.ones(1))  # so that a wrapped forward communicates
        self.double()

    def forward(self, ids, coupled=False):
        states = self.rnn(self.table(ids))[0].mean(1) * self.scale
        if (rare := ids[:, :1] == 0).any():  # true of the first row alone
            states = states + rare * self.rare(states)
        return self.head(states - states.mean(0) if coupled else states)


def closure(model, rows, step=0, factor=1, **options):
    ids = torch.randint(1, 60, (ROWS, 9), generator=torch.Generator().manual_seed(step))
    ids[0, 0] = 0
    labels, weight = torch.arange(ROWS) % 3, torch.tensor([1.0, 2.0, 4.0]).double()
    return lambda: F.cross_entropy(factor * model(ids[rows], **options), labels[rows], weight)


def products(rows, path):
    model = Tagger()
    system = dense.linearise(list(model.parameters()), [closure(model, rows)], path)
    vector = torch.linspace(-1, 1, system.space.size, dtype=torch.float64)
    return system.gradient, system.matvec(vector), system.curvature(vector), system.sample(0)


def train(rows, kind=NewtonCG, wrap=lambda model: model, seed=0, steps=9, **options):
    model = wrap(Tagger(seed))
    optimizer = kind(model.parameters(), **options)
    for step in range(steps):
        loss = optimizer.step([] if rows is None else closure(model, rows, step))
    return loss, parameters_to_vector(model.parameters()).detach()


def scenarios(rank):
    """What a rank gets with its share of each batch; with rank None, what one process gets."""

    def share(cut):
        return {None: slice(None), 0: slice(cut), 1: slice(cut, None)}[rank]

    results = {
        f"{path}, {cut} of {ROWS}": products(share(cut), path)
        for path in ("cached", "autodiff")
        for cut in (4, 1, 0)
    }
    return results | {
        "other first weights": train(share(3), seed=rank or 0),
        "wrapped": train(
            share(4), wrap=(lambda model: model) if rank is None else DistributedDataParallel
        ),
        "solve": train(share(3), cg_max_iter=3),
        "solve, no closure": train(None if rank else slice(None), cg_max_iter=3),
        "no closure": train(None if rank else slice(None)),
        "full batch": train(share(3), FullBatchNewtonCG, steps=2, weight_decay=0.1),
        "classic": train(share(3), ClassicNewtonCG, steps=2, tau=1.0, lr=0.5),
    }


def faults(rank):
    rows = slice(4 * rank, 4 * rank + 4)
    model = DistributedDataParallel(Tagger(), find_unused_parameters=True)
    results = {}
    for kind in (NewtonCG, FullBatchNewtonCG, ClassicNewtonCG):
        optimizer, before = kind(model.parameters()), parameters_to_vector(model.parameters())
        optimizer.step(closure(model, rows, factor=torch.nan if rank else 1))
        unmoved = parameters_to_vector(model.parameters()).equal(before)
        results[kind.__name__] = optimizer.last_step.skipped and unmoved
    optimizer = NewtonCG(model.parameters(), cg_max_iter=3)
    with warnings.catch_warnings(action="ignore"):
        optimizer.step(closure(model, rows, coupled=rank == 1))
    results["path"] = optimizer.last_step.path
    own = [dist.new_group([member]) for member in range(2)][rank]
    results["alone"] = [train(rows, process_group=group) for group in (False, own)]
    return results


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.optim.test_ranks", str(rank), folder],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
        )
        for rank in range(2)
    ]
    assert [worker.wait(300) for worker in workers] == [0, 0]
    return [torch.load(folder / f"{rank}.pt", weights_only=True) for rank in range(2)]


def test_ranks_agree_with_each_other_exactly_and_with_one_process(ranks):
    for name, expected in scenarios(None).items():
        for whole, first, second in zip(expected, ranks[0][name], ranks[1][name], strict=True):
            assert first.equal(second), name
            dense.assert_close(first, whole, 1e-10 if " of " in name else 1e-8)


@pytest.mark.parametrize("kind", ["NewtonCG", "FullBatchNewtonCG", "ClassicNewtonCG"])
def test_a_nan_on_one_rank_makes_all_skip(ranks, kind):
    assert [results[kind] for results in ranks] == [True, True]


def test_all_ranks_change_path_together(ranks):
    assert [results["path"] for results in ranks] == ["autodiff", "autodiff"]


def test_sharing_can_be_turned_off_or_kept_to_a_group(ranks):
    for rank, results in enumerate(ranks):
        for _, weights in results["alone"]:
            dense.assert_close(weights, train(slice(4 * rank, 4 * rank + 4))[1], 1e-8)


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=120), world_size=2, rank=rank)
    torch.save(scenarios(rank) | faults(rank), folder / f"{rank}.pt")
    dist.destroy_process_group()
