"""A network that scores a whole text: embedding, encoder, dropout, output layer."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from newtoncg.models.architectures import (
    CELLS,
    AttentionEncoder,
    MLPEncoder,
    RecurrentEncoder,
    TransformerEncoder,
)
from newtoncg.models.positions import LearnedPositions, SinusoidalPositions

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "gelu": nn.GELU}


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The shape of a network. Each field is the training setting of the same name."""

    model: str
    max_length: int
    width: int
    layers: int
    activation: str
    positions: str
    pooling: str


class Network(nn.Module):
    """Maps token ids (batch, time) and a mask of the real ones to logits (batch, outputs).

    `embeddings` are used in place, and start frozen.
    """

    summaries = 1  # How many of the encoder's vectors the output layer reads.

    def __init__(
        self, architecture: Architecture, embeddings: Tensor, outputs: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.embedding = nn.Embedding.from_pretrained(embeddings)
        self.encoder = _encoder(architecture, inputs=embeddings.shape[1])
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(self.summaries * self.encoder.features, outputs)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.output(self.dropout(self.encoder(self.embedding, ids, mask)))


class PairNetwork(Network):
    """Takes ids and a mask of (batch, time, 2), and compares the two texts' vectors."""

    summaries = 4

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        first, second = (self._summary(ids[..., side], mask[..., side]) for side in (0, 1))
        features = torch.cat([first, second, (first - second).abs(), first * second], dim=1)
        return self.output(self.dropout(features))

    def _summary(self, ids: Tensor, mask: Tensor) -> Tensor:
        longest = None if torch.jit.is_tracing() else int(mask.sum(dim=1).max())
        return self.encoder(self.embedding, ids[:, :longest], mask[:, :longest])


def _encoder(
    shape: Architecture, inputs: int
) -> RecurrentEncoder | AttentionEncoder | MLPEncoder | TransformerEncoder:
    if shape.model in CELLS:
        attend = shape.pooling == "attention"
        return RecurrentEncoder(shape.model, inputs, shape.width, attend)
    if shape.model == "attention":
        return AttentionEncoder(inputs, shape.width)
    learned = shape.positions == "learned"
    positions = (
        LearnedPositions(shape.max_length, shape.width) if learned else SinusoidalPositions()
    )
    activation = _ACTIVATIONS[shape.activation]()
    if shape.model == "mlp":
        return MLPEncoder(inputs, shape.width, positions, activation)
    return TransformerEncoder(inputs, shape.width, shape.layers, positions, activation)
