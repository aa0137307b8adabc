"""Position encodings. Each adds word order to (batch, time, width)."""

import torch
from torch import Tensor, nn


class SinusoidalPositions(nn.Module):
    """Sines and cosines whose wavelengths run from 2π to 10,000 · 2π."""

    def forward(self, states: Tensor, start: int = 0) -> Tensor:
        _, time, width = states.shape
        rates = 10_000 ** (-torch.arange(0, width, 2).to(states) / width)
        angles = torch.arange(start, start + time).to(states)[:, None] * rates
        return states + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class LearnedPositions(nn.Module):
    """One trained vector a position."""

    def __init__(self, max_length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(max_length, width)
        nn.init.normal_(self.table.weight, std=0.02)

    def forward(self, states: Tensor) -> Tensor:
        batch, time, _ = states.shape
        # A lookup for each text, not one broadcast to all, keeps their gradients apart.
        return states + self.table(torch.arange(time, device=states.device).expand(batch, time))
