"""The pre-norm transformer. PyTorch's own decoder layer cannot keep its keys and values."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.models.architectures import HEADS
from newtoncg.models.positions import SinusoidalPositions


class Transformer(nn.Module):
    """Its state holds each decoder layer's keys and values, of the source and of the target."""

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.positions = SinusoidalPositions()
        self.encoder = nn.ModuleList(_Layer(width, dropout, cross=False) for _ in range(layers))
        self.decoder = nn.ModuleList(_Layer(width, dropout, cross=True) for _ in range(layers))
        self.remember = nn.ModuleList(nn.Linear(width, 2 * width) for _ in range(layers))
        self.encoder_norm = nn.LayerNorm(width)
        self.decoder_norm = nn.LayerNorm(width)
        # A token's vector reaches the output by the residual path, where the tied embedding would
        # score it far above all others. With half the signs turned, no token starts ahead.
        nn.init.constant_(self.decoder_norm.weight[::2], -1)

    def encode(self, vectors: Tensor, mask: Tensor) -> dict[str, Tensor]:
        state = {"mask": mask[:, None, None]}
        states = self.positions(vectors)  # (batch, time, width)
        for layer in self.encoder:
            states, _ = layer(states, state["mask"])
        states = self.encoder_norm(states)
        for number, remember in enumerate(self.remember):
            state[f"source {number}"] = remember(states)
        return state

    def decode(self, vectors: Tensor, state: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
        state, new = dict(state), vectors.shape[1]
        done = state["target 0"].shape[1] if "target 0" in state else 0
        causal = vectors.new_ones(new, done + new, dtype=torch.bool).tril(done)
        states = self.positions(vectors, start=done)
        for number, layer in enumerate(self.decoder):
            source, past = (state[f"source {number}"], state["mask"]), state.get(f"target {number}")
            states, state[f"target {number}"] = layer(states, causal, past, source)
        return self.decoder_norm(states), state


class _Layer(nn.Module):
    """A decoder's layer has `cross` attention too, to the `source`'s keys, values and mask."""

    def __init__(self, width: int, dropout: float, cross: bool) -> None:
        super().__init__()
        self.attend = _SelfAttention(width)
        if cross:
            self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
            self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, states: Tensor, mask: Tensor, past: Tensor | None = None, source: tuple = ()
    ) -> tuple[Tensor, Tensor]:
        attended, keys_values = self.attend(states, mask, past)
        states = states + self.dropout(attended)
        if source:
            states = states + self.dropout(self.output(_attention(self.query(states), *source)))
        return states + self.dropout(self.feed_forward(states)), keys_values


class _SelfAttention(nn.Module):
    """Returns its output, and the keys and values of `past` with the new ones after them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        states = self.norm(states)
        keys_values = self.key_value(states)
        if past is not None:
            keys_values = torch.cat([past, keys_values], 1)
        return self.output(_attention(self.query(states), keys_values, mask)), keys_values


def _attention(queries: Tensor, keys_values: Tensor, mask: Tensor) -> Tensor:
    """Let (batch, time, width) attend to (batch, other time, 2 · width), in several heads."""
    queries = queries.unflatten(-1, (HEADS, -1)).transpose(1, 2)  # (batch, head, time, part)
    keys, values = keys_values.unflatten(-1, (2, HEADS, -1)).unbind(2)
    heads = F.scaled_dot_product_attention(
        queries, keys.transpose(1, 2), values.transpose(1, 2), mask
    )
    return heads.transpose(1, 2).flatten(2)
