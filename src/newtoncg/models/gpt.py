"""A small GPT: a causal transformer with rotary positions, whose output shares its embedding."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.models.architectures import HEADS

Past = dict[nn.Module, Any]
"""What each layer keeps of the tokens so far, such as their keys and values. It starts empty."""

_LONGEST_WAVE = 1000


@dataclass(frozen=True, kw_only=True)
class Shape:
    """`max_length` is the window that the network is trained on, in tokens."""

    width: int
    layers: int
    max_length: int


class Trunk(nn.Module):
    """Maps ids to states. A state depends on no later token, so padding on the right is free."""

    def __init__(self, shape: Shape, tokens: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, shape.width)
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.ModuleList(_Block(shape.width, dropout) for _ in range(shape.layers))
        self.norm = nn.LayerNorm(shape.width)
        for weight in self.parameters():
            if weight.ndim == 2:
                nn.init.normal_(weight, std=0.02)

    def forward(self, ids: Tensor, past: Past | None = None) -> Tensor:
        """Return (batch, time, width). With `past`, the ids follow those in it, and join them."""
        x = self.dropout(self.embedding(ids))
        past = {} if past is None else past
        start = past.get(self, 0)
        past[self] = start + ids.shape[1]
        turns = _turns(torch.arange(start, past[self], device=ids.device), x.shape[2] // HEADS)
        for block in self.blocks:
            x = block(x, turns, past)
        return self.norm(x)


class GPT(nn.Module):
    """`trunk` gives the hidden states."""

    def __init__(self, shape: Shape, tokens: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.trunk = Trunk(shape, tokens, dropout)
        self.bias = nn.Parameter(torch.zeros(tokens))

    def forward(self, ids: Tensor, past: Past | None = None) -> Tensor:
        """Return the logits of each next token, as (batch, time, tokens)."""
        return F.linear(self.trunk(ids, past), self.trunk.embedding.weight, self.bias)


class PooledGPT(nn.Module):
    """Scores a text by its states' mean, and by the last one, which alone has read it all."""

    def __init__(self, shape: Shape, tokens: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.trunk = Trunk(shape, tokens, dropout)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(2 * shape.width, outputs)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Padding follows the text, which has at least one token."""
        states, lengths = self.trunk(ids), mask.sum(1, keepdim=True)
        last = mask.long().cumsum(1) * mask == lengths
        shares = torch.stack([mask / lengths, last.float()], 1)  # (batch, 2, time)
        return self.output(self.dropout((shares.to(states) @ states).flatten(1)))


class _Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.attention_input, self.mlp_input = _Blend(width), _Blend(width)
        self.query, self.key, self.value, self.merge = (
            nn.Linear(width, width, bias=False) for _ in range(4)
        )
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, turns: Tensor, past: Past) -> Tensor:
        x = x + self.dropout(self._attend(self.attention_input(x, past), turns, past))
        return x + self.dropout(self.down(F.gelu(self.up(self.mlp_input(x, past)))))

    def _attend(self, x: Tensor, turns: Tensor, past: Past) -> Tensor:
        query, key, value = (
            part(x).unflatten(2, (HEADS, -1)) for part in (self.query, self.key, self.value)
        )
        query, key, value = (  # (batch, heads, time, width / heads)
            t.transpose(1, 2) for t in (_turned(query, turns), _turned(key, turns), value)
        )
        mask = None
        if self in past:
            key, value = (torch.cat(pair, 2) for pair in zip(past[self], (key, value), strict=True))
            new, whole = query.shape[2], key.shape[2]
            mask = x.new_ones(new, whole, dtype=torch.bool).tril(whole - new)
        past[self] = key, value
        mixed = F.scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None)
        return self.merge(mixed.transpose(1, 2).flatten(2))


class _Blend(nn.Module):
    """Normalises each state, and mixes in the one before it, as RWKV's token shift does.

    Attention would spend a layer, and much of a short run, on learning to look one token back.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.share = nn.Parameter(torch.linspace(0, 1, width).square())

    def forward(self, x: Tensor, past: Past) -> Tensor:
        x = self.norm(x)
        before = torch.cat([past.get(self, torch.zeros_like(x[:, :1])), x[:, :-1]], 1)
        past[self] = x[:, -1:]
        return x + self.share * (before - x)


def _turns(positions: Tensor, size: int) -> Tensor:
    """Return a unit complex number for each position and pair of units, as (time, 1, size / 2)."""
    rates = _LONGEST_WAVE ** -(torch.arange(0, size, 2, device=positions.device) / size)
    angles = positions[:, None, None] * rates
    return angles if torch.jit.is_tracing() else torch.polar(torch.ones_like(angles), angles)


def _turned(x: Tensor, turns: Tensor) -> Tensor:
    if not turns.is_complex():  # ONNX has no such numbers, so these are their angles.
        a, b, cos, sin = x[..., ::2], x[..., 1::2], turns.cos(), turns.sin()
        return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(3)
    pairs = torch.view_as_complex(x.float().unflatten(3, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(3).to(x.dtype)
