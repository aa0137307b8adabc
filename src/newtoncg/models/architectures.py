"""The networks between the embedding and the output layer.

Each maps the embedding, ids (batch, time) and a mask of the real tokens to (batch, `features`).
Padding follows the text, and never changes the result.
"""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.models.pooling import AttentionPool, max_pool, mean_pool
from newtoncg.models.positions import LearnedPositions, SinusoidalPositions

HEADS = 4
CELLS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "gelu": nn.GELU}


class RecurrentEncoder(nn.Module):
    """A bidirectional RNN, LSTM or GRU, read at its two final states or by self-attention.

    The second direction is a one-way module that reads each text reversed, so padding comes last
    for both. On a CPU that is up to three times as fast as packing the sequences.
    """

    def __init__(self, cell: str, inputs: int, width: int, attend: bool) -> None:
        super().__init__()
        self.features = 2 * width
        self.rightward = CELLS[cell](inputs, width)
        self.leftward = CELLS[cell](inputs, width)
        self.pool = AttentionPool(self.features) if attend else None

    def forward(self, embedding: nn.Embedding, ids: Tensor, mask: Tensor) -> Tensor:
        last = mask.sum(1) - 1
        texts = torch.arange(ids.shape[0], device=ids.device)
        times = torch.arange(ids.shape[1], device=ids.device)
        mirrored = (last - times[:, None]).clamp(min=0)  # (time, batch)
        rightward, _ = self.rightward(embedding(ids.T))  # (time, batch, width)
        leftward, _ = self.leftward(embedding(ids[texts, mirrored]))
        if self.pool is None:
            return torch.cat([rightward[last, texts], leftward[last, texts]], -1)
        states = torch.cat([rightward, leftward[mirrored, texts]], -1)
        return self.pool(states.transpose(0, 1), mask)


class AttentionEncoder(nn.Module):
    """One self-attention layer, averaged over positions."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.features = width
        self.query_key_value = nn.Linear(inputs, 3 * width)

    def forward(self, embedding: nn.Embedding, ids: Tensor, mask: Tensor) -> Tensor:
        return mean_pool(self_attention(self.query_key_value(embedding(ids)), mask), mask)


class MLPEncoder(nn.Module):
    """One layer applied to every token, then its mean and its maximum over positions."""

    def __init__(self, inputs: int, shape: Any) -> None:
        super().__init__()
        self.features, placing = 2 * shape.width, positions(shape)
        self.project, self.positions = nn.Linear(inputs, shape.width), placing
        self.activation = ACTIVATIONS[shape.activation]()

    def forward(self, embedding: nn.Embedding, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.activation(self.positions(_at_unit_variance(self.project, embedding(ids))))
        return torch.cat([mean_pool(states, mask), max_pool(states, mask)], -1)


class TransformerEncoder(nn.Module):
    """Pre-norm transformer layers, averaged over positions."""

    def __init__(self, inputs: int, shape: Any) -> None:
        super().__init__()
        self.features, placing = shape.width, positions(shape)
        self.project, self.positions = nn.Linear(inputs, shape.width), placing
        self.layers, self.norm = transformer_layers(shape), nn.LayerNorm(shape.width)

    def forward(self, embedding: nn.Embedding, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.positions(_at_unit_variance(self.project, embedding(ids)))
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=~mask)
        return mean_pool(self.norm(states), mask)


def encoder_of(shape: Any, inputs: int) -> Any:
    if shape.model in CELLS:
        return RecurrentEncoder(shape.model, inputs, shape.width, shape.pooling == "attention")
    if shape.model == "attention":
        return AttentionEncoder(inputs, shape.width)
    return (MLPEncoder if shape.model == "mlp" else TransformerEncoder)(inputs, shape)


def self_attention(projected: Tensor, mask: Tensor) -> Tensor:
    """Map each token's query, key and value, side by side, to (batch, time, width)."""
    heads = projected.reshape(*projected.shape[:2], 3, HEADS, -1)
    query, key, value = heads.permute(2, 0, 3, 1, 4)  # each (batch, head, time, width / heads)
    states = F.scaled_dot_product_attention(query, key, value, mask[:, None, None])
    return states.transpose(1, 2).flatten(2)


def positions(shape: Any) -> nn.Module:
    learned = shape.positions == "learned"
    return LearnedPositions(shape.max_length, shape.width) if learned else SinusoidalPositions()


def transformer_layers(shape: Any) -> nn.ModuleList:
    own = shape.width, HEADS, 2 * shape.width, 0.0, ACTIVATIONS[shape.activation]()
    layer = partial(nn.TransformerEncoderLayer, *own, batch_first=True, norm_first=True)
    return nn.ModuleList(layer() for _ in range(shape.layers))


def _at_unit_variance(project: nn.Linear, vectors: Tensor) -> Tensor:
    """Project vectors of length about 1 to a size that the positions added next do not drown."""
    return project(vectors * project.in_features**0.5)
