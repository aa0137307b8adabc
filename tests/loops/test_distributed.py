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
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.utils._python_dispatch import TorchDispatchMode

from newtoncg import NewtonCG
from newtoncg.optim.step.shards import is_sharded, whole
from tests.loops.kit import (
    MLP,
    ROWS,
    TRANSFORMER,
    Mlp,
    Transformer,
    gap,
)


class WithSpare(Mlp):
    def __init__(self):
        super().__init__()
        self.spare = nn.Linear(2, 2)


class Conv1D(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) / 4)

    def forward(self, x):
        return x @ self.weight


class Mixed(Mlp):
    """Transposed weights, a convolution and experts, which divide unevenly or leave a rank none."""

    def __init__(self):
        super().__init__()
        self.wide, self.conv, self.gate = Conv1D(6, 67), nn.Conv1d(1, 1, 3), Conv1D(65, 9)
        self.experts = nn.Parameter(torch.randn(3, 9, 12) / 4)

    def forward(self, x):
        hidden = self.gate(self.conv(self.wide(x).tanh()[:, None])[:, 0])
        return self.head(self.body(x) + (hidden @ self.experts).tanh().mean(0))


def replicated(model, **options):
    wrapper = DistributedDataParallel(model, **options)
    return wrapper, wrapper


def replicated_inside(model):
    return DistributedDataParallel(model), model


def sharded(model):
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    fully_shard(model.layer if isinstance(model, Transformer) else model.body, mesh=mesh)
    return fully_shard(model, mesh=mesh), model


TIED = replace(TRANSFORMER, build=partial(Transformer, tied=True))
MIXED = replace(MLP, build=Mixed, dtype=torch.float64)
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
    "fsdp": (TRANSFORMER, sharded, 1, 6),
    "fsdp, tied": (TIED, sharded, 1, 4),
    "fsdp, mixed": (MIXED, sharded, 1, 6),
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
        "moments": sum((m.to_local() if is_sharded(m) else m).numel() for m in moments),
    }


class Collectives(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if "c10d" in func.namespace:
            self.names.add(func.overloadpacket.__name__)
        return func(*args, **kwargs or {})


def checkpointed(folder, resume, shard=True):
    """Train to step 14, from the start or from step 5. Return the weights and the last sends."""
    model = sharded(MIXED.model())[0] if shard else MIXED.model()
    optimizer = NewtonCG(model)
    MIXED.run(model, optimizer, 0 if resume else 5)
    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
    (dcp.load if resume else dcp.save)(state, checkpoint_id=folder / "checkpoint")
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
    )
    MIXED.run(model, optimizer, range(5, 13))
    MIXED.loss(model, 13).backward()
    with Collectives() as seen:
        optimizer.step()
    return torch.cat([whole(p.detach()).flatten() for p in model.parameters()]), sorted(seen.names)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ranks")


@pytest.fixture(scope="module")
def ranks(folder):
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
    copies = 1 if name.startswith("fsdp") else 2
    assert first["moments"] + second["moments"] == copies * alone["moments"]


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_a_distributed_checkpoint_resumes_on_any_number_of_ranks(ranks, folder):
    (unbroken, _), (resumed, _) = ranks[0]["checkpoint"]
    assert resumed.equal(unbroken)
    alone, _ = checkpointed(folder, resume=True, shard=False)
    assert gap(alone, unbroken, MIXED.model()) < 1e-7


def test_an_ordinary_sharded_step_gathers_nothing(ranks):
    (_, collectives), _ = ranks[0]["checkpoint"]
    assert collectives == ["allreduce_", "alltoall_base_"]


def work(rank, folder):
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=60), world_size=2, rank=rank)
    results = {name: train(name, rank) for name in CASES}
    results["checkpoint"] = [checkpointed(folder, resume) for resume in (False, True)]
    torch.save(results, folder / f"{rank}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    start = "fork" if sys.platform == "linux" else "spawn"  # a fork need not import again
    torch.multiprocessing.start_processes(work, (Path(sys.argv[1]),), 2, start_method=start)
