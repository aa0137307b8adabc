"""The interface that both curvature paths meet."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from newtoncg.optim.curvature.space import Reach, Space
from newtoncg.optim.curvature.tracing.trace import Leaf


class Jacobian(Protocol):
    """The matrix J whose row i is example i's share of the loss's gradient.

    Attributes:
        scales: Row i times `scales[i]` is row i of the curvature's square root.
        reaches: The coordinates in which J may be non-zero.
        speedup: How many products take the arithmetic of one pass through the network.
    """

    scales: Tensor
    reaches: list[Reach]
    speedup: float

    def project(self, space: Space, vector: Tensor) -> Tensor:
        """Return J v."""
        ...

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        """Add Jᵀc to `out`."""
        ...


def add_gradients(
    space: Space, leaves: Sequence[Leaf], grads: Sequence[Tensor | None], out: Tensor
) -> None:
    for leaf, grad in zip(leaves, grads, strict=True):
        if grad is not None:
            space.add(out, *leaf.reach, grad)


def tolerance(dtype: torch.dtype) -> float:
    """A relative error that rounding does not explain."""
    return torch.finfo(dtype).eps ** (1 / 3)


def noise(size: int, seed: int, like: Tensor) -> Tensor:
    """Random signs that depend on the seed alone, and leave PyTorch's generator untouched."""
    generator = torch.Generator().manual_seed(seed)
    return (torch.randint(2, (size,), generator=generator, device="cpu") * 2 - 1).to(like)
