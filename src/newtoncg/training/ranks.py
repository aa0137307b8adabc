"""Working as one of the processes that `torchrun` starts. A lone process is rank 0 of 1."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist

from newtoncg.errors import InputError


def launched_rank() -> int:
    """Return the rank that `torchrun` gave this process, whether or not it has joined the rest."""
    return int(os.environ.get("RANK", "0"))


def launched_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def take_own_gpu(device: str) -> None:
    """Make `cuda` mean this process's GPU. Any use before that would hold memory on GPU 0."""
    if launched_size() > 1 and device in ("auto", "cuda") and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the other processes, if there are any."""
    if launched_size() == 1:
        yield
        return
    backend = _backend(device)
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    dist.init_process_group(backend)
    try:
        yield
    finally:
        dist.destroy_process_group()


def _backend(device: torch.device) -> str:
    """Choose NCCL where it works. Windows has none, and it refuses two ranks on one GPU."""
    if not dist.is_available():
        raise InputError("This build of PyTorch cannot join processes. Train without torchrun.")
    if device.type not in ("cpu", "cuda"):
        raise InputError(
            f"--device {device} cannot be used by several processes. Train without torchrun, or "
            "give --device cpu."
        )
    if device.type == "cpu" or not dist.is_nccl_available():
        return "gloo"
    local = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    gpus = torch.cuda.device_count() if device.index is None else 1
    if local <= gpus:
        return "cpu:gloo,cuda:nccl"
    if local < launched_size():  # Another machine might choose NCCL, and wait for ever.
        raise InputError(
            f"{local} processes would share {gpus} GPU(s) here, which works on one machine only. "
            "Start one process for each GPU, and give --device cuda with no number."
        )
    return "gloo"


def _has_joined() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank() -> int:
    return dist.get_rank() if _has_joined() else 0


def world_size() -> int:
    return dist.get_world_size() if _has_joined() else 1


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
