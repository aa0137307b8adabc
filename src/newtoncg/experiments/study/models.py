"""The study's two models, and the task that trains them.

Each maps token ids and a mask of the real ones to two logits. The study used TensorFlow, so the
weights start as its layers start them.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.experiments.records import Run
from newtoncg.experiments.study.inputs import PADDING, Reviews
from newtoncg.models.architectures import RecurrentEncoder
from newtoncg.models.pooling import mean_pool
from newtoncg.tasks.classify.objective import figures

_DROPOUT = 0.5  # The study does not give its rate.
_SCORED = 128  # Reviews validated at once.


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


class StudyTask:
    """A new model for a run. As in the study, batches are random and padded to one length."""

    def __init__(self, reviews: Reviews, run: Run) -> None:
        torch.manual_seed(run.seed)
        build = {"rnn": Recurrent, "attention": Attention}[run.problem["model"]]
        self.model = build(reviews.table, reviews.scale.width).to(reviews.table.device)
        self._ids, self._targets = reviews.ids[:, : run.problem["tokens"]], reviews.targets
        self._validation = np.arange(reviews.scale.validation)
        self._training = reviews.scale.validation + np.arange(run.problem["reviews"])
        self._batch_size = run.batch_size

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return _in_batches(random.permutation(self._training), self._batch_size)

    def loss(self, rows: np.ndarray) -> Tensor:
        logits, targets = self._logits(rows), self._targets[rows]
        self._last = logits.detach(), targets
        return F.cross_entropy(logits, targets)

    def last_accuracy(self) -> float:
        return figures(*self._last)["accuracy"]

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        self.model.eval()
        logits = [self._logits(rows) for rows in _in_batches(self._validation, _SCORED)]
        return figures(torch.cat(logits), self._targets[self._validation])

    def _logits(self, rows: np.ndarray) -> Tensor:
        ids = self._ids[rows].long()
        return self.model(ids.clamp(min=0), ids != PADDING)


def _in_batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
