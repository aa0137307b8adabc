"""DistributedDataParallel and FSDP2 on two gloo ranks, against one process on the same rows."""

import copy
import os
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from newtoncg import NewtonCG
from newtoncg.optim.step.entries import is_sharded, whole
from tests.loops.kit import (
    MLP,
    RNN,
    ROWS,
    TRANSFORMER,
    WORDS,
    Mlp,
    Rnn,
    Task,
    Transformer,
    gap,
    texts,
)


class WithSpare(Mlp):
    def __init__(self):
        super().__init__()
        self.spare = nn.Linear(2, 2)


def replicated(model, **options):
    wrapper = DistributedDataParallel(model, **options)
    return wrapper, wrapper


def replicated_inside(model):
    return DistributedDataParallel(model), model


def sharded(model):
    mesh = init_device_mesh("cpu", (2,))
    fully_shard(model.layer if isinstance(model, Transformer) else model.body, mesh=mesh)
    return fully_shard(model, mesh=mesh), model


TIED = replace(TRANSFORMER, build=partial(Transformer, tied=True))
WITH_TABLE = Task(lambda: Rnn(nn.Embedding(WORDS, 3)), texts)
# The task, how it is wrapped, the parts of a rank's batch, and the steps.
CASES = {
    "ddp, no_sync": (TIED, replicated, 2, 12),
    "ddp, inner model, no_sync": (MLP, replicated_inside, 2, 6),
    "ddp, unused": (
        replace(MLP, build=WithSpare),
        partial(replicated, find_unused_parameters=True),
        1,
        6,
    ),
    "ddp, solving": (WITH_TABLE, replicated, 2, 4),
    "ddp, inner model, solving": (RNN, replicated_inside, 1, 4),
    "fsdp": (TRANSFORMER, sharded, 1, 6),
    "fsdp, tied": (TIED, sharded, 1, 4),
    "fsdp, accumulating": (MLP, sharded, 2, 12),
}


def train(name, rank=None):
    """With no rank, one process trains on all rows. Ranks reload their optimizer on the way."""
    task, wrap, parts, steps = CASES[name]
    task = replace(task, dtype=torch.float64)
    model, given = (task.model(),) * 2 if rank is None else wrap(task.model())
    optimizer = NewtonCG(given, weight_decay=1.0)
    size = ROWS // 2 // parts
    shares = [slice(size * n, size * (n + 1)) for n in range(2 * parts)]
    shares = [slice(None)] if rank is None else shares[rank * parts :][:parts]
    for step in range(steps):
        if step == 3 and rank is not None:
            state, optimizer = copy.deepcopy(optimizer.state_dict()), NewtonCG(given)
            optimizer.load_state_dict(state)
        for rows in shares:
            last = rows is shares[-1]
            if hasattr(model, "set_requires_gradient_sync"):
                model.set_requires_gradient_sync(last)
            with nullcontext() if last else getattr(model, "no_sync", nullcontext)():
                (task.loss(model, step, rows) / len(shares)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        model.zero_grad()
    moments = [s[key] for s in optimizer.state.values() for key in ("momentum", "second_moment")]
    return {
        "weights": torch.cat([whole(param.detach()).flatten() for param in model.parameters()]),
        "solved": optimizer.last_step.cg_iterations > 0,
        "moments": sum((m.to_local() if is_sharded(m) else m).numel() for m in moments),
    }


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    subprocess.run(
        [sys.executable, "-m", "tests.loops.test_distributed", folder],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
        timeout=300,
        check=True,
    )
    return [torch.load(folder / f"{rank}.pt", weights_only=True) for rank in range(2)]


@pytest.mark.parametrize("name", CASES)
def test_two_ranks_match_one_process(ranks, name):
    (first, second), alone = (results[name] for results in ranks), train(name)
    assert first["weights"].equal(second["weights"])
    assert gap(first["weights"], alone["weights"], CASES[name][0].model()) < 1e-7
    assert first["solved"] == ("solving" in name)
    copies = 1 if name.startswith("fsdp") else 2
    assert first["moments"] + second["moments"] == copies * alone["moments"]


def work(rank, folder):
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=60), world_size=2, rank=rank)
    torch.save({name: train(name, rank) for name in CASES}, folder / f"{rank}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    start = "fork" if sys.platform == "linux" else "spawn"  # a fork need not import again
    torch.multiprocessing.start_processes(work, (Path(sys.argv[1]),), 2, start_method=start)
