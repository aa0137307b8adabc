"""The study's two models. Each maps token ids and a mask of the real ones to two logits.

The study used TensorFlow, so the weights start as its layers start them.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.models.architectures import RecurrentEncoder
from newtoncg.models.pooling import mean_pool

_DROPOUT = 0.5  # The study does not give its rate.


class Recurrent(nn.Module):
    """Frozen vectors, a bidirectional tanh RNN and one sigmoid unit."""

    def __init__(self, table: Tensor, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(table)
        self.encoder = RecurrentEncoder("rnn", table.shape[1], width, attend=False)
        self.output = nn.Linear(self.encoder.features, 1)
        _initialize(self)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        unit = self.output(self.encoder(self.embedding, ids, mask))
        return F.pad(unit, (1, 0))  # The softmax of (0, z) is the sigmoid of z.


class Attention(nn.Module):
    """Frozen vectors, one head of self-attention, its mean, dropout and two softmax units."""

    def __init__(self, table: Tensor, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(table)
        self.query_key_value = nn.Linear(table.shape[1], 3 * width, bias=False)
        self.dropout = nn.Dropout(_DROPOUT)
        self.output = nn.Linear(width, 2)
        _initialize(self)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        head = self.query_key_value(self.embedding(ids))[:, None]  # (batch, 1, time, 3 · width)
        query, key, value = head.chunk(3, -1)
        states = F.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        return self.output(self.dropout(mean_pool(states[:, 0], mask)))


def _initialize(model: nn.Module) -> None:
    """Glorot kernels, orthogonal recurrences, and one zero bias where PyTorch's RNN has two."""
    for name, weight in model.named_parameters():
        if "bias" in name:
            nn.init.zeros_(weight).requires_grad_("bias_hh" not in name)
        elif "weight_hh" in name:
            nn.init.orthogonal_(weight)
        elif weight.requires_grad:
            nn.init.xavier_uniform_(weight)
