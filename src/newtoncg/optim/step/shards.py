"""Working on FSDP2's shards, each of which holds some rows of a tensor."""

import sys
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor


def is_sharded(tensor: Tensor) -> bool:
    module = sys.modules.get("torch.distributed.tensor")  # slow to import, and seldom needed
    return module is not None and isinstance(tensor, module.DTensor)


def local(tensor: Any) -> Tensor:
    return tensor.to_local() if is_sharded(tensor) else tensor


def whole(tensor: Any) -> Tensor:
    """Gather a tensor. All ranks must ask together."""
    return tensor.full_tensor() if is_sharded(tensor) else tensor


def holders(tensor: Any) -> "dist.ProcessGroup | None":
    """The ranks that divide a tensor's rows among them."""
    places = tensor.placements if is_sharded(tensor) else ()
    axes = [axis for axis, place in enumerate(places) if not place.is_replicate()]
    if len(axes) > 1 or any(not places[axis].is_shard(0) for axis in axes):
        raise ValueError(f"NewtonCG needs parameters sharded by rows, as FSDP2's, not {places}")
    return tensor.device_mesh.get_group(axes[0]) if axes else None


def total(values: Tensor, ranks: "dist.ProcessGroup | None") -> Tensor:
    """Sum over the ranks, in place."""
    if ranks is not None:
        dist.all_reduce(values, group=ranks)
    return values


def swap_sides(matrix: Tensor, length: int, ranks: "dist.ProcessGroup | None") -> Tensor:
    """From this rank's rows of a (1, length, n) matrix, return its rows of the transpose."""
    if ranks is None:
        return matrix.mT
    count, (_, own, others) = ranks.size(), matrix.shape
    rows, columns = -(-length // count), -(-others // count)
    padded = F.pad(matrix[0], (0, count * columns - others, 0, rows - own))
    sent = padded.view(rows, count, columns).transpose(0, 1).contiguous()
    dist.all_to_all_single(received := torch.empty_like(sent), sent, group=ranks)
    kept = max(others - ranks.rank() * columns, 0)
    return received.view(1, -1, columns)[:, :length, :kept].mT


def like(param: Any, tensor: Tensor) -> Tensor:
    """Shard a tensor that every rank has, in the way that a parameter is."""
    if not is_sharded(param):
        return tensor
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor, param.device_mesh, param.placements, src_data_rank=None)
