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

_MOMENT_DECAY = 0.99
_FACTOR_DECAY = 0.95
_REFRESH_INTERVAL = 10
_LONGEST_SIDE = 512  # an eigendecomposition costs the cube of a side
# M's least entry, as a share of the gradient's typical one. It keeps coordinates whose gradient
# is only rounding error from being blown up to the size of the rest.
_FLOOR = 1e-5

State = dict[str, Any]


class Metric:
    """M with this step's gradient taken in. The parameters' `states` change only on `commit`."""

    def __init__(self, space: Space, states: Sequence[State], gradient: Tensor) -> None:
        self._space, self._states, self._gradient = space, states, gradient
        self._bases = {
            index: (states[index].get("left_basis"), states[index].get("right_basis"))
            for index, rows in space.rows.items()
            if rows is None and states[index].keys() & {"left_basis", "right_basis"}
        }
        self._moment = self._rotate_(gradient.clone()).square_().mul_(1 - _MOMENT_DECAY)
        self._inverse = torch.empty_like(gradient)
        for index in space.rows:
            moment, state = space.block(self._moment, index), states[index]
            if "second_moment" in state:
                moment.add_(space.select(index, state["second_moment"]), alpha=_MOMENT_DECAY)
            filled = 1 - _MOMENT_DECAY ** (state.get("step", 0) + 1)
            torch.div(moment, filled, out=space.block(self._inverse, index))
        floor = _FLOOR * self._inverse.mean().sqrt() + torch.finfo(gradient.dtype).tiny ** 0.5
        self._inverse.sqrt_().add_(floor).reciprocal_()

    def solve(self, vector: Tensor) -> Tensor:
        """M⁻¹ v."""
        return self._rotate_(self._rotate_(vector.clone()).mul_(self._inverse), back=True)

    def inverse_quadratic(self, vector: Tensor) -> Tensor:
        """vᵀM⁻¹v. The vector is overwritten."""
        return self._rotate_(vector).square_().dot(self._inverse)

    def commit(self, index: int, state: State) -> None:
        space, param = self._space, self._space.params[index]
        if "second_moment" not in state:
            state["second_moment"] = param.new_zeros(param.shape, dtype=space.dtype)
        space.store(index, state["second_moment"], space.block(self._moment, index))
        state["step"] = state.get("step", 0) + 1
        if param.ndim > 1 and space.rows[index] is None:
            gradient = space.block(self._gradient, index).flatten(1)
            moment = state["second_moment"].flatten(1)
            _track(state, "left", gradient, moment)
            _track(state, "right", gradient.T, moment.T)

    def _rotate_(self, vector: Tensor, back: bool = False) -> Tensor:
        for index, (left, right) in self._bases.items():
            block = rotated = self._space.block(vector, index).flatten(1)
            if left is not None:
                rotated = (left if back else left.T) @ rotated
            if right is not None:
                rotated = rotated @ (right.T if back else right)
            block.copy_(rotated)
        return vector


def _track(state: State, side: str, gradient: Tensor, moment: Tensor) -> None:
    """Update the factor over the gradient's rows, and now and then its eigenbasis."""
    size = len(gradient)
    if not 1 < size <= _LONGEST_SIDE:
        return
    if f"{side}_factor" not in state:
        state[f"{side}_factor"] = gradient.new_zeros(size, size)
    factor = state[f"{side}_factor"]
    factor.addmm_(gradient, gradient.T, beta=_FACTOR_DECAY, alpha=1 - _FACTOR_DECAY)
    if state["step"] % _REFRESH_INTERVAL or not 0 < (trace := factor.trace()) < torch.inf:
        return
    try:
        basis = torch.linalg.eigh(factor / trace).eigenvectors.contiguous()
    except torch.linalg.LinAlgError:
        return  # the old basis still gives a valid metric
    old = state.get(f"{side}_basis")
    overlap = basis.T if old is None else basis.T @ old
    moment.copy_(overlap.square() @ moment)  # the same variances, seen from the new basis
    state[f"{side}_basis"] = basis
