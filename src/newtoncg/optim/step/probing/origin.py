"""Telling a pretrained model from a new one, by the singular values of its matrices.

Long steps cost a new model nothing that it cannot learn again. A pretrained one forgets for good,
and its loss does not show that until it is too late.
"""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from newtoncg.optim.step.constants import CONSTANTS

_MATRICES = 24  # As many as tell, at the cost of a small forward pass.
_LEAST_SIDE, _MOST_SIDE = 32, 512


def concentration(matrix: Tensor) -> float | None:
    """The mean fourth power of the singular values, over that of independent random entries.

    Training piles a matrix's weight into a few directions. None if it is too small, or empty.
    """
    if matrix.ndim != 2 or min(matrix.shape) < _LEAST_SIDE or not matrix.is_floating_point():
        return None
    block = matrix[:_MOST_SIDE, :_MOST_SIDE].float()
    block = block - block.mean()
    with torch.autocast(block.device.type, enabled=False):
        gram = block @ block.T
    value = float((gram / gram.trace()).square().sum()) * block.numel() / (sum(block.shape) + 1)
    return value if math.isfinite(value) else None


@dataclass
class Survey:
    """The votes of the first matrices that a forward pass applies, frozen ones too.

    Attributes:
        balance: The weights that look trained, less those that look new.
    """

    balance: float = 0.0
    _seen: set[int] = field(default_factory=set)

    def add(self, matrix: Tensor) -> None:
        if id(matrix) in self._seen or len(self._seen) == _MATRICES:
            return
        if (value := concentration(matrix)) is not None:
            self._seen.add(id(matrix))
            vote = 1 if value > CONSTANTS.trained_concentration else -1
            self.balance += vote * min(matrix.numel(), _MOST_SIDE**2)


def caution(nats: float | None) -> float:
    """The factor on a pretrained body's changes. It has as much to learn as its loss is high.

    `nats` is the loss's mean term. One without that unit counts as an even choice between two.
    """
    far = math.sqrt((math.log(2) if nats is None else nats) / CONSTANTS.far_nats)
    return min(max(far, CONSTANTS.least_caution), 1.0)
