"""Ways to turn (batch, time, width) into (batch, width) that never read padding.

`mask` is (batch, time) and true at real tokens. Every text has at least one.
"""

import torch
from torch import Tensor, nn


def mean_pool(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def max_pool(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask[..., None], -torch.inf).max(1).values


class AttentionPool(nn.Module):
    """A weighted mean whose weights the states choose themselves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(
            nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False)
        )

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        weights = self.score(states).masked_fill(~mask[..., None], -torch.inf).softmax(1)
        return (weights * states).sum(1)
