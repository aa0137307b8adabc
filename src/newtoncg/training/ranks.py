"""Working as one of the processes that `torchrun` starts. A lone process is rank 0 of 1."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist


def launched_rank() -> int:
    """Return the rank that `torchrun` gave this process, whether or not it has joined the rest."""
    return int(os.environ.get("RANK", "0"))


def launched_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the other processes, if there are any. On CUDA, each takes its own GPU."""
    if launched_size() == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def average(tensors: Iterable[torch.Tensor], share: float) -> None:
    """Replace each tensor by its mean over the ranks, in which this rank counts for `share`."""
    if world_size() > 1:
        for tensor in tensors:
            dist.all_reduce(tensor.mul_(share))


def from_leader(data: bytes) -> bytes:
    """Return rank 0's bytes on every rank."""
    if world_size() == 1:
        return data
    size = torch.tensor(len(data))
    dist.broadcast(size, src=0)
    buffer = bytearray(data if rank() == 0 else int(size))
    if buffer:
        dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), src=0)
    return bytes(buffer)


def anywhere(condition: bool) -> bool:
    """Say on every rank whether the condition holds on any."""
    votes = torch.tensor(float(condition))
    average([votes], share=1.0)
    return bool(votes)
