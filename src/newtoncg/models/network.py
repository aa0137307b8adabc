"""A network that scores a whole text: embedding, encoder, dropout, output layer."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from newtoncg.models.architectures import encoder_of
from newtoncg.models.word_network import Shape


@dataclass(frozen=True, kw_only=True)
class Architecture(Shape):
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
        self.encoder = encoder_of(architecture, inputs=embeddings.shape[1])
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
