"""Changing the weights: their decay, and the move along a direction."""

from collections import defaultdict
from collections.abc import Sequence

from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.step.entries import Entry

_DECAY_RATE = 1e-3  # AdamW's default rate, at which its values of weight_decay carry over


def move_(entries: Sequence[Entry], moves: list[Tensor], factors: list[float]) -> None:
    """w ← w - factor · move. The moves are overwritten."""
    internals.foreach_mul_(moves, [-factor for factor in factors])
    if all(entry.direct for entry in entries):
        internals.foreach_add_([entry.param for entry in entries], moves)
    else:
        for entry, move in zip(entries, moves, strict=True):
            entry.write(entry.param, move.add_(entry.read(entry.param)))


def decay_(entries: Sequence[Entry], finite: Tensor) -> None:
    """A sparse table decays only where it was read, so that its size never costs time."""
    alike = defaultdict(list)
    for entry in entries:
        if not (weight_decay := entry.group["weight_decay"]):
            continue
        decay = _DECAY_RATE * float(entry.group["lr"]) * weight_decay
        if entry.sparse:
            entry.write(entry.param, entry.read(entry.param) * (1 - decay * finite))
        else:
            alike[decay].append(_local(entry.param))
    for decay, weights in alike.items():
        internals.foreach_mul_(weights, 1 - decay * finite)


def _local(tensor: Tensor) -> Tensor:
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor
