"""The coordinates of a step, laid end to end in one flat vector."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import torch
from torch import Tensor

from newtoncg.optim.devices import add_rows_
from newtoncg.optim.ranks import Ranks

# A parameter's index, and the rows of it that are used; None stands for all of it.
Reach = tuple[int, Tensor | None]


def working_dtype(params: Iterable[Tensor]) -> torch.dtype:
    """Half precision is too coarse for a solve, so this is at least float32."""
    return reduce(torch.promote_types, {param.dtype for param in params}, torch.float32)


def read_rows(tensor: Tensor, ids: Tensor | None) -> Tensor:
    """The rows `ids` of a tensor. None stands for all of it."""
    return tensor if ids is None else tensor.index_select(0, ids)


def write_rows_(tensor: Tensor, ids: Tensor | None, values: Tensor) -> None:
    if ids is None:
        tensor.copy_(values)
    else:
        tensor.index_copy_(0, ids, values.to(tensor.dtype))


class Space:
    """Some of the parameters. A lookup table takes part with only the rows in `rows`."""

    def __init__(self, params: Sequence[Tensor], rows: Mapping[int, Tensor | None]) -> None:
        self.params = params
        self.rows = dict(sorted(rows.items()))
        self.dtype = working_dtype(params)
        self._layout: dict[int, tuple[slice, tuple[int, ...], list[int]]] = {}
        self.size = 0
        for index, ids in self.rows.items():
            shape = params[index].shape if ids is None else (len(ids), params[index].shape[1])
            strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            self._layout[index] = slice(self.size, self.size + math.prod(shape)), shape, strides
            self.size += math.prod(shape)

    @classmethod
    def spanning(cls, params: Sequence[Tensor], reaches: Iterable[Reach], ranks: Ranks) -> "Space":
        """The smallest space that holds what any rank reaches."""
        whole: set[int] = set()
        looked_up: dict[int, list[Tensor]] = {}
        for index, ids in reaches:
            if ids is None:
                whole.add(index)
            else:
                looked_up.setdefault(index, []).append(ids)
        indices = range(len(params))
        votes = ranks.total(*(i in group for group in (whole, looked_up) for i in indices))
        rows: dict[int, Tensor | None] = {}
        for index in indices:
            if votes[index]:
                rows[index] = None
            elif votes[len(params) + index]:
                nothing = params[index].new_zeros(0, dtype=torch.long)
                own = torch.cat([nothing, *looked_up.get(index, [])]).unique()
                rows[index] = ranks.concatenate(own).unique() if ranks.size > 1 else own
        return cls(params, rows)

    def zeros(self) -> Tensor:
        return self.params[0].new_zeros(self.size, dtype=self.dtype)

    def span(self, index: int) -> slice:
        return self._layout[index][0]

    def block(self, vector: Tensor, index: int) -> Tensor:
        """View one parameter's share of a vector in that parameter's shape."""
        span, shape, strides = self._layout[index]
        return vector.as_strided(shape, strides, vector.storage_offset() + span.start)

    def blocks(self, vector: Tensor) -> list[Tensor]:
        return [self.block(vector, index) for index in self.rows]

    def take(self, vector: Tensor, index: int, ids: Tensor | None) -> Tensor:
        """Read a parameter's block, or the rows `ids` of it."""
        block = self.block(vector, index)
        return block if ids is None else block.index_select(0, self._positions(index, ids))

    def add(
        self, vector: Tensor, index: int, ids: Tensor | None, values: Tensor, factor: float = 1.0
    ) -> None:
        """Add to a parameter's block, or to the rows `ids` of it."""
        block = self.block(vector, index)
        if ids is None:
            block.add_(values, alpha=factor)
        else:
            add_rows_(block, self._positions(index, ids), values.to(block.dtype), factor)

    def gather(self, tensors: Iterable[Tensor]) -> Tensor:
        """Make a vector from a tensor for each of the space's parameters."""
        vector = self.zeros()
        for (index, ids), tensor in zip(self.rows.items(), tensors, strict=True):
            self.block(vector, index).copy_(read_rows(tensor, ids))
        return vector

    def weights(self) -> Tensor:
        """Copy the parameters into a vector."""
        return self.gather(self.params[index].detach() for index in self.rows)

    def assign(self, vector: Tensor) -> None:
        """Copy a vector into the parameters."""
        for index, ids in self.rows.items():
            write_rows_(self.params[index].detach(), ids, self.block(vector, index))

    def _positions(self, index: int, ids: Tensor) -> Tensor:
        rows = self.rows[index]
        return ids if rows is None else torch.searchsorted(rows, ids)
