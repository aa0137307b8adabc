"""Changing the weights: their decay, and the move along a direction."""

from collections.abc import Sequence
from typing import Any

import torch

from newtoncg.optim.curvature.space import Space
from newtoncg.optim.direction import Direction
from newtoncg.optim.step_size import trusted_size

_DECAY_RATE = 1e-3  # AdamW's default rate, so that its values of weight_decay carry over


def update_weights(
    space: Space,
    groups: Sequence[dict[str, Any]],
    direction: Direction,
    size: float,
    annealing: float,
    sparse: Sequence[float],
) -> None:
    """Of a lookup table, only the rows that the batch read move. `direction` is overwritten."""
    weights = [space.select(index, space.params[index]) for index in space.rows]
    norms = torch._foreach_norm(weights + space.blocks(direction.vector), dtype=space.dtype)
    pairs = torch.stack(norms).view(2, -1).T.tolist()
    factors = []
    for index, weight, pair, lazy in zip(space.rows, weights, pairs, sparse, strict=True):
        lr, root = float(groups[index]["lr"]), max(weight.numel(), 1) ** 0.5
        factors.append(-lr * annealing * trusted_size(size, *(norm / root for norm in pair)))
        if decay := _DECAY_RATE * lr * groups[index]["weight_decay"]:
            weight *= 1 - decay
            # A sparse table decays only where it was read, so that its size never costs time.
            if index in space.tables and not lazy:
                space.params[index].mul_(1 - decay)
    moves = space.blocks(direction.move)
    torch._foreach_mul_(moves, factors)
    torch._foreach_add_(weights, moves)
    for index, weight in zip(space.rows, weights, strict=True):
        if index in space.tables:
            space.store(index, space.params[index], weight)
