"""The running metric M, which damps the solve and preconditions it.

For each weight matrix, M is the gradient's root mean square in the eigenbasis of the gradient's
two Kronecker factors, as in SOAP (Vyas et al., 2024). Vectors, lookup tables and long sides keep
the plain basis, where M is Adam's denominator.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim.curvature.space import Space

_MOMENT_DECAY = 0.97
_FACTOR_DECAY = 0.95
_FIRST_BASIS = 10
_SHORT_SIDE = 128
_LONGEST_SIDE = 512  # an eigendecomposition costs the cube of a side
# M's least entry, as a share of the gradient's typical one. It keeps coordinates whose gradient
# is only rounding error from being blown up to the size of the rest.
_FLOOR = 1e-5
# A table row acts alone, where a matrix adds up the changes of all its columns. So a table's
# steps are larger, by the ratio of its own root mean square to this one.
_TABLE_UNIT = 0.025

State = dict[str, Any]


class Metric:
    """M with this step's gradient taken in. The parameters' `states` change only on `commit`.

    Attributes:
        rotated: The gradient, in the basis where M is diagonal.
        inverse: That diagonal's reciprocals.
    """

    def __init__(self, space: Space, states: Sequence[State], gradient: Tensor) -> None:
        self._space, self._states, self._gradient = space, states, gradient
        self._bases = {
            index: (states[index].get("left_basis"), states[index].get("right_basis"))
            for index, rows in space.rows.items()
            if rows is None and states[index].keys() & {"left_basis", "right_basis"}
        }
        self.rotated = self.rotate_(gradient.clone())
        self._moment = space.gather([state.get("second_moment") for state in states])
        self._moment.mul_(_MOMENT_DECAY)
        self._moment.addcmul_(self.rotated, self.rotated, value=1 - _MOMENT_DECAY)

        self.inverse = self._moment.clone()
        filled = [1 - _MOMENT_DECAY ** (states[index].get("step", 0) + 1) for index in space.rows]
        torch._foreach_div_(space.blocks(self.inverse), filled)
        floor = _FLOOR * self.inverse.mean().sqrt() + torch.finfo(gradient.dtype).tiny ** 0.5
        self.inverse.sqrt_().add_(floor).reciprocal_()
        for index in space.tables:
            rows = space.select(index, space.params[index]).to(space.dtype)
            pace = (rows.square().mean().sqrt() / _TABLE_UNIT).clamp(min=1)
            space.block(self.inverse, index).mul_(pace)

    def solve(self, vector: Tensor) -> Tensor:
        """M⁻¹ v."""
        return self.rotate_(self.rotate_(vector.clone()).mul_(self.inverse), back=True)

    def inverse_quadratic(self, vector: Tensor) -> Tensor:
        """vᵀM⁻¹v. The vector is overwritten."""
        return self.rotate_(vector).square_().dot(self.inverse)

    def rotate_(self, vector: Tensor, back: bool = False) -> Tensor:
        """Turn a vector into M's basis, or back out of it, in place."""
        for index, (left, right) in self._bases.items():
            block = self._space.block(vector, index).flatten(1)
            if left is not None and right is not None:
                turned = (left if back else left.T) @ block
                torch.mm(turned, right.T if back else right, out=block)
            elif left is not None:
                block.copy_((left if back else left.T) @ block)
            elif right is not None:
                block.copy_(block @ (right.T if back else right))
        return vector

    def commit(self) -> None:
        """Store M. A state's "momentum" is in M's basis, and follows it when it changes."""
        space = self._space
        space.scatter(self._moment, self._states, "second_moment")
        for index, rows in space.rows.items():
            state = self._states[index]
            step = state["step"] = state.get("step", 0) + 1
            if space.params[index].ndim < 2 or rows is not None or step % _factor_interval(step):
                continue
            gradient = space.block(self._gradient, index).flatten(1)
            for side, matrix in ("left", gradient), ("right", gradient.T):
                if _is_rotated(side, *matrix.shape):
                    _track(state, side, matrix)
                    if not step % _basis_interval(step):
                        _refresh(state, side)


def _is_rotated(side: str, length: int, other: int) -> bool:
    """A layer's inputs, on the right, gain more from a basis than its outputs do."""
    widening = side == "left" and length > max(other, _SHORT_SIDE)
    return 1 < length <= _LONGEST_SIDE and not widening


def _factor_interval(step: int) -> int:
    """The factors settle as training goes on, and so are worked on less often."""
    return 1 if step <= 2 * _FIRST_BASIS else 2 if step <= 120 else 4


def _basis_interval(step: int) -> int:
    return _FIRST_BASIS * _factor_interval(step)


def _track(state: State, side: str, gradient: Tensor) -> None:
    """Update the factor over the gradient's rows."""
    if f"{side}_factor" not in state:
        state[f"{side}_factor"] = gradient.new_zeros(len(gradient), len(gradient))
    factor = state[f"{side}_factor"]
    factor.addmm_(gradient, gradient.T, beta=_FACTOR_DECAY, alpha=1 - _FACTOR_DECAY)


def _refresh(state: State, side: str) -> None:
    """Move to the factor's eigenbasis, with the same moments as seen from there."""
    factor = state[f"{side}_factor"]
    if not 0 < (trace := factor.trace()) < torch.inf:
        return
    try:
        basis = torch.linalg.eigh(factor / trace).eigenvectors.contiguous()
    except torch.linalg.LinAlgError:
        return  # the old basis still gives a valid metric
    old = state.get(f"{side}_basis")
    overlap = basis.T if old is None else basis.T @ old
    for name, change in ("second_moment", overlap.square()), ("momentum", overlap):
        if name in state:
            moment = state[name].flatten(1) if side == "left" else state[name].flatten(1).T
            moment.copy_(change @ moment)
    state[f"{side}_basis"] = basis
