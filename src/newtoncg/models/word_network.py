"""A network that scores each word of a sentence."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.models import architectures
from newtoncg.models.architectures import ACTIVATIONS, CELLS, self_attention

SHAPES = 6  # The ways in which a word can be written, which lower-cased embeddings do not show.
_REACH = 2  # Words on each side that the first layer sees, where there is no recurrence.


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Each field is the training setting of the same name."""

    model: str
    max_length: int
    width: int
    layers: int
    activation: str
    positions: str


class WordNetwork(nn.Module):
    """Maps words (batch, time, 3) and a mask of the real ones to logits (batch, time, outputs).

    A word is the ids of its first and last subwords, and its shape. Padding follows the sentence
    and never changes the result. `embeddings` are used in place, and start frozen.
    """

    def __init__(
        self, shape: Shape, embeddings: Tensor, outputs: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.shape = shape
        self.embedding = nn.Embedding.from_pretrained(embeddings)
        inputs = 2 * embeddings.shape[1] + SHAPES
        self.encoder = (_Recurrent if shape.model in CELLS else _Windowed)(shape, inputs)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(self.encoder.features, outputs)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        vectors = self.embedding(words[..., :2].flatten(1)).reshape(*mask.shape, -1)
        vectors = torch.cat([vectors, F.one_hot(words[..., 2], SHAPES).to(vectors)], -1)
        return self.output(self.dropout(self.encoder(vectors, mask)))


class _Recurrent(nn.Module):
    """The second direction reads each sentence reversed, so that padding comes last for both."""

    def __init__(self, shape: Shape, inputs: int) -> None:
        super().__init__()
        self.features = 2 * shape.width
        self.rightward = CELLS[shape.model](inputs, shape.width)
        self.leftward = CELLS[shape.model](inputs, shape.width)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        rows, times = (torch.arange(size, device=mask.device) for size in mask.shape)
        mirrored = (mask.sum(1) - 1 - times[:, None]).clamp(min=0)  # (time, batch)
        rightward, _ = self.rightward(vectors.transpose(0, 1))
        leftward, _ = self.leftward(vectors[rows, mirrored])
        return torch.cat([rightward, leftward[mirrored, rows]], -1).transpose(0, 1)


class _Windowed(nn.Module):
    """A layer over each word and its neighbours, and then what the model's name says."""

    def __init__(self, shape: Shape, inputs: int) -> None:
        super().__init__()
        self.features = width = shape.width
        self.project = nn.Linear(inputs, width)
        self.window = nn.Linear((2 * _REACH + 1) * width, width)
        self.activation = ACTIVATIONS[shape.activation]()
        self.query_key_value = nn.Linear(width, 3 * width) if shape.model == "attention" else None
        self.positions: nn.Module = nn.Identity()
        self.layers = nn.ModuleList()
        self.norm = nn.LayerNorm(width)
        if shape.model == "transformer":
            self.positions = architectures.positions(shape)
            self.layers += architectures.transformer_layers(shape)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        states = self.project(vectors * (self.project.in_features / 3) ** 0.5) * mask[..., None]
        padded, time = F.pad(states, (0, 0, _REACH, _REACH)), mask.shape[1]
        nearby = torch.cat([padded[:, at : at + time] for at in range(2 * _REACH + 1)], -1)
        states = self.positions(states + self.activation(self.window(nearby)))
        if self.query_key_value:
            states = states + self_attention(self.query_key_value(states), mask)
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=~mask)
        return self.norm(states)
