"""Tensors of one shape, turned together into the eigenbases of their gradients' factors."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from newtoncg.optim.devices import eigenvectors
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.entries import State

SIDES = ("left", "right")


def rotated_sides(shape: Sequence[int], longest: int) -> tuple[str, ...]:
    """The sides of a matrix that get a basis. Its outputs, on the left, gain less from one."""
    if len(shape) < 2:
        return ()
    rows, columns = shape[0], math.prod(shape[1:])
    limits = min(longest, max(columns, CONSTANTS.sides[-1])), longest
    lengths = zip(SIDES, (rows, columns), limits, strict=True)
    return tuple(side for side, length, limit in lengths if 1 < length <= limit)


def basis_work(shape: Sequence[int], longest: int) -> float:
    """The multiplications that a matrix's bases cost in a mean step, refreshes included."""
    lengths = {"left": shape[0], "right": math.prod(shape[1:])} if len(shape) > 1 else {}
    sides = (lengths[side] for side in rotated_sides(shape, longest))
    return sum(2.5 * math.prod(shape) * side + side**3 for side in sides)


def rotate_(matrices: Tensor, left: Tensor | None, right: Tensor | None, back: bool) -> None:
    """Turn a matrix, or a stack of them, into its bases or back out of them."""
    if left is not None and right is not None:
        turned = (left if back else left.mT) @ matrices
        torch.matmul(turned, right.mT if back else right, out=matrices)
    elif left is not None:
        matrices.copy_((left if back else left.mT) @ matrices)
    elif right is not None:
        matrices.copy_(matrices @ (right.mT if back else right))


class Stack:
    """It lies at `start` in a flat vector. The `states` hold views of its factors and bases."""

    def __init__(
        self, states: list[State], shape: torch.Size, sides: tuple[str, ...], start: int
    ) -> None:
        self._states, self._shape, self.sides = states, shape, sides
        self.span = slice(start, start + len(states) * shape.numel())
        names = (f"{side}_{kind}" for side in sides for kind in ("factor", "basis"))
        self._held: dict[str, Tensor] = {}
        for name in names:
            if name in states[0]:
                self._hold(name, torch.stack([state[name] for state in states]))

    def views(self, vector: Tensor) -> Sequence[Tensor]:
        """Each tensor's share of a vector, in its shape."""
        return vector[self.span].view(len(self._states), *self._shape).unbind()

    def rotate_(self, vector: Tensor, back: bool = False) -> None:
        if self._held:
            bases = self._held.get("left_basis"), self._held.get("right_basis")
            rotate_(self._matrices(vector), *bases, back)

    def level_(self, vector: Tensor) -> None:
        """Give each rotated matrix the same root mean square, unless it is next to nothing."""
        if self.sides:
            matrices, length = self._matrices(vector), CONSTANTS.level * self._shape.numel() ** 0.5
            norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
            matrices.div_(norms.div_(length).clamp_(min=0.1))

    def track(self, gradient: Tensor) -> None:
        """Take a gradient into the factors."""
        for side in self.sides:
            rows = self._matrices(gradient, side)
            if f"{side}_factor" not in self._held:
                self._hold(f"{side}_factor", rows.new_zeros(*rows.shape[:2], rows.shape[1]))
            self._held[f"{side}_factor"].baddbmm_(
                rows, rows.mT, beta=CONSTANTS.factor_decay, alpha=1 - CONSTANTS.factor_decay
            )

    def refresh(self, momentum: Tensor, second_moment: Tensor) -> None:
        """Move to the factors' eigenbases, with the same moments as seen from there."""
        for side in self.sides:
            factor = self._held[f"{side}_factor"]
            diagonal = factor.diagonal(dim1=1, dim2=2)
            factor = (
                factor / diagonal.mean(1).clamp(min=torch.finfo(factor.dtype).tiny)[:, None, None]
            )
            slope = torch.linspace(0, CONSTANTS.tie_break, factor.shape[1], device=factor.device)
            factor.diagonal(dim1=1, dim2=2).add_(slope)
            if (basis := eigenvectors(factor)) is None:
                continue  # the old basis still gives a valid metric
            old = self._held.get(f"{side}_basis")
            overlap = basis.mT if old is None else basis.mT @ old
            for moment, change in (momentum, overlap), (second_moment, overlap.square()):
                rows = self._matrices(moment, side)
                rows.copy_(change @ rows)
            self._hold(f"{side}_basis", basis.contiguous())

    def _matrices(self, vector: Tensor, side: str = "left") -> Tensor:
        """A vector's share as (count, this side, the other)."""
        matrices = vector[self.span].view(len(self._states), self._shape[0], -1)
        return matrices if side == "left" else matrices.mT

    def _hold(self, name: str, stacked: Tensor) -> None:
        self._held[name] = stacked
        for state, view in zip(self._states, stacked.unbind(), strict=True):
            state[name] = view
