"""Tiny tasks, and the plain loop that the other loops are compared with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG

ROWS, WORDS = 16, 40


class Mlp(nn.Module):
    def __init__(self, middle=nn.Identity):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(6, 12), middle(12), nn.Tanh())
        self.head = nn.Linear(12, 3)

    def forward(self, x):
        return self.head(self.body(x))


class Transformer(nn.Module):
    def __init__(self, tied=False):
        super().__init__()
        self.table = nn.Embedding(WORDS, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
        self.head = nn.Linear(8, WORDS)
        if tied:
            self.head.weight = self.table.weight

    def forward(self, ids):
        return self.head(self.layer(self.table(ids)))


class Rnn(nn.Module):
    """Over `sequences` or, with a table, over `texts`."""

    def __init__(self, table=None, middle=nn.Identity, kind=nn.RNN):
        super().__init__()
        self.table = table or nn.Identity()
        self.rnn = kind(3, 6, batch_first=True)
        self.middle = middle(6)
        self.head = nn.Linear(6, 3)

    def forward(self, x):
        return self.head(self.middle(self.rnn(self.table(x))[0][:, -3:].mean(1)))


def points(generator):
    x = torch.randn(ROWS, 6, generator=generator)
    return x, x[:, :3].argmax(1)


def tokens(generator):
    ids = torch.randint(WORDS // 4, (ROWS, 4), generator=generator)
    return ids, (ids + 1) % WORDS


def sequences(generator):
    x = torch.randn(ROWS, 100, 3, generator=generator)
    return x, x[:, -3:].sum(1).argmax(1)


def texts(generator, length=100):
    ids = torch.randint(3, (ROWS, length), generator=generator)
    return ids, ids[:, -3:].mode(1).values


def cross_entropy(logits, labels):
    return F.cross_entropy(logits.flatten(0, -2), labels.flatten())


@dataclass(frozen=True)
class Task:
    build: Callable
    draw: Callable
    criterion: Callable = cross_entropy
    dtype: torch.dtype = torch.float32

    def model(self):
        torch.manual_seed(0)
        return self.build().to(self.dtype)

    def batch(self, step, rows=slice(None)):
        x, y = self.draw(torch.Generator().manual_seed(step))
        return (x.to(self.dtype) if x.is_floating_point() else x)[rows], y[rows]

    def loss(self, model, step, rows=slice(None)):
        device = next(model.parameters()).device
        x, y = (tensor.to(device) for tensor in self.batch(step, rows))
        return self.criterion(model(x), y)

    def run(self, model, optimizer, steps, parts=1, clip=None):
        """The plain loop, over a number or a range of steps. Return the steps' reports."""
        reports, size = [], ROWS // parts
        for step in range(steps) if isinstance(steps, int) else steps:
            optimizer.zero_grad()
            for start in range(0, ROWS, size):
                (self.loss(model, step, slice(start, start + size)) / parts).backward()
            if clip:
                nn.utils.clip_grad_norm_(model.parameters(), clip)
            optimizer.step()
            reports.append(optimizer.last_step)
        return reports

    @cache  # noqa: B019
    def trained(self, steps, parts=1, clip=None, **options):
        """The plain loop's result, which tests share and so must not change."""
        model = self.model()
        self.run(model, NewtonCG(model, **options), steps, parts, clip)
        return model

    def held_out(self, model):
        with torch.no_grad():
            return sum(self.loss(model, 1000 + step).item() for step in range(4)) / 4

    def assert_learnt(self, model, share=0.7):
        assert self.held_out(model) < share * self.held_out(self.model())


MLP = Task(Mlp, points)
TRANSFORMER = Task(Transformer, tokens)
RNN = Task(Rnn, sequences)


def weights(model):
    return torch.cat([param.detach().flatten() for param in model.parameters()])


def gap(actual, expected, start):
    """How far two runs ended apart, as a share of how far the weights moved."""
    actual, expected, start = (
        weights(each) if isinstance(each, nn.Module) else each for each in (actual, expected, start)
    )
    return float((actual - expected).norm() / (expected - start).norm())


def assert_same(first, second):
    assert weights(first).equal(weights(second))
