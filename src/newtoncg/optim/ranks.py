"""The processes that share a batch. With one process, sums need no communication."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

Group: TypeAlias = "dist.ProcessGroup | Literal[False] | None"


class Ranks:
    """Collectives over `group`: None is the default group, if any, and False is no group."""

    def __init__(self, group: Group, device: torch.device) -> None:
        joined = group is not False and dist.is_available() and dist.is_initialized()
        self._group = group or None
        self._device = device
        self.size = dist.get_world_size(self._group) if joined else 1
        self.rank = dist.get_rank(self._group) if joined else 0

    def sum(self, tensor: Tensor) -> Tensor:
        """Sum a contiguous tensor over the ranks, in place."""
        if self.size > 1:
            dist.all_reduce(tensor, group=self._group)
        return tensor

    def each(self, *numbers: float) -> list[list[float]]:
        """Return every rank's numbers, in rank order."""
        if self.size == 1:
            return [list(numbers)]
        device = "cpu" if self._device.type == "mps" else self._device  # which has no float64
        table = torch.zeros(self.size, len(numbers), dtype=torch.float64, device=device)
        table[self.rank] = table.new_tensor(numbers)
        return self.sum(table).tolist()

    def total(self, *numbers: float) -> list[float]:
        """Sum each number over the ranks."""
        return [sum(column) for column in zip(*self.each(*numbers), strict=True)]

    def mean(self, parts: Iterable[tuple[float, float]]) -> tuple[float, float]:
        """From each (value, weight) of every rank, return the mean and the total weight."""
        counted = [(value, weight) for value, weight in parts if weight]
        summed, total = self.total(sum(x * w for x, w in counted), sum(w for _, w in counted))
        return summed / total if total else math.nan, total

    def concatenate(self, values: Tensor) -> Tensor:
        """Join the ranks' vectors, whose lengths may differ."""
        lengths = [int(length) for (length,) in self.each(len(values))]
        joined = values.new_zeros(sum(lengths))
        joined.split(lengths)[self.rank].copy_(values)
        return self.sum(joined)

    def share(self, tensors: Iterable[Tensor]) -> None:
        """Give every rank the first rank's values."""
        for tensor in tensors:
            values = tensor.detach().contiguous()
            dist.broadcast(values, group=self._group, group_src=0)
            tensor.detach().copy_(values)
