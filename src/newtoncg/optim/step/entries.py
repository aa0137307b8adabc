"""A parameter's share of a step, whether it is whole, some rows of a table, or sharded."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.curvature.space import read_rows, working_dtype, write_rows_

State = dict[str, Any]


def is_sharded(tensor: Tensor) -> bool:
    module = sys.modules.get("torch.distributed.tensor")  # slow to import, and seldom needed
    return module is not None and isinstance(tensor, module.DTensor)


def whole(tensor: Any) -> Tensor:
    """A tensor with the shards of all ranks. They must all ask together."""
    return tensor.full_tensor() if is_sharded(tensor) else tensor


def lengths(tensors: Sequence[Tensor]) -> Tensor:
    """The Euclidean length of each, in at least single precision."""
    dtype = working_dtype(tensors)
    if any(map(is_sharded, tensors)):
        return torch.stack([whole(torch.linalg.vector_norm(t, dtype=dtype)) for t in tensors])
    return torch.stack(internals.foreach_norm(list(tensors), dtype=dtype))


def root_mean_squares(tensors: Sequence[Tensor]) -> list[float]:
    norms = lengths(tensors).tolist()
    return [norm / max(t.numel(), 1) ** 0.5 for norm, t in zip(norms, tensors, strict=True)]


@dataclass(slots=True)
class Entry:
    """
    Attributes:
        group: The parameter's group, with its `lr` and `weight_decay`.
        state: The optimizer's state for it.
        gradient: Of the rows `rows`, or else of all of it.
        sparse: Whether even weight decay keeps to those rows.
    """

    param: Tensor
    group: dict[str, Any]
    state: State
    gradient: Tensor
    rows: Tensor | None = None
    sparse: bool = False

    @property
    def direct(self) -> bool:
        """Whether a step can work on the parameter and its state where they lie."""
        return self.rows is None and not is_sharded(self.param)

    def read(self, tensor: Tensor) -> Tensor:
        """The step's share of a tensor that is laid out as the parameter is."""
        return whole(tensor) if is_sharded(tensor) else read_rows(tensor, self.rows)

    def write(self, tensor: Tensor, values: Tensor) -> None:
        if is_sharded(tensor):
            from torch.distributed.tensor import distribute_tensor

            layout: Any = tensor
            mesh, placements = layout.device_mesh, layout.placements
            tensor.copy_(distribute_tensor(values, mesh, placements, src_data_rank=None))
        else:
            write_rows_(tensor, self.rows, values)

    def store(self, name: str, values: Tensor) -> None:
        """Write to the state's tensor of this name, which starts as zeros."""
        if name not in self.state:
            self.state[name] = torch.zeros_like(
                self.param, dtype=values.dtype, memory_format=torch.contiguous_format
            )
        self.write(self.state[name], values)
