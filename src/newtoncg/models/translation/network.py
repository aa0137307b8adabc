"""An encoder-decoder whose one embedding reads both languages and scores the next token."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.models.translation.recurrent import Recurrent
from newtoncg.models.translation.transformer import Transformer

State = dict[str, Tensor]
"""What a decoder knows of the source and of the target so far. Every tensor is batch-first."""


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The shape of an encoder-decoder. Each field is the training setting of the same name."""

    model: str
    max_length: int
    width: int
    layers: int
    attention: str


class EncoderDecoder(nn.Module):
    """Training decodes a whole target at once. Translating feeds the same code token by token."""

    def __init__(self, shape: Shape, tokens: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding(tokens, shape.width)
        nn.init.normal_(self.embedding.weight, std=shape.width**-0.5)
        self.bias = nn.Parameter(torch.zeros(tokens))
        self.dropout = nn.Dropout(dropout)
        self.body = (
            Transformer(shape.width, shape.layers, dropout)
            if shape.model == "transformer"
            else Recurrent(shape.model, shape.width, shape.attention, dropout)
        )

    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        """Return (batch, time, tokens): the logits of what follows each token of `target`."""
        return self.decode(target, self.encode(source, mask))[0]

    def encode(self, source: Tensor, mask: Tensor) -> State:
        """Read ids (batch, time). `mask` is true at the real ones, and padding follows them."""
        return self.body.encode(self._embed(source), mask)

    def decode(self, target: Tensor, state: State) -> tuple[Tensor, State]:
        """Read ids that follow those in `state`. Return their logits, and the state after them."""
        features, state = self.body.decode(self._embed(target), state)
        return F.linear(features, self.embedding.weight, self.bias), state

    def _embed(self, ids: Tensor) -> Tensor:
        """Scale the embedding's rows, whose length of about 1 suits logits, to unit variance."""
        return self.dropout(self.embedding(ids) * self.shape.width**0.5)
