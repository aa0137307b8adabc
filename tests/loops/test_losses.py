"""Losses that PyTorch does not provide, with nothing said about the model's outputs."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG
from tests.loops.kit import ROWS, Mlp, points

TEACHER = torch.randn(6, 3, generator=torch.Generator().manual_seed(1))


class Model(Mlp):
    def __init__(self):
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(3, 3))


def crf(model, x, y):
    emissions, tags = model(x).view(4, -1, 3), y.view(4, -1)
    score = emissions.gather(2, tags[..., None]).sum((0, 2))
    score = score + model.transitions[tags[:-1], tags[1:]].sum(0)
    paths = emissions[0]
    for emission in emissions[1:]:
        paths = (paths[:, :, None] + model.transitions).logsumexp(1) + emission
    return (paths.logsumexp(1) - score).mean()


def views(model, x):
    """Two views share their first three features, and nothing else."""
    return model(x), model(torch.cat([x[:, :3], x[:, 3:].roll(1, 0)], 1))


def info_nce(model, x, y):
    first, second = (F.normalize(view) for view in views(model, x))
    return F.cross_entropy(first @ second.T / 0.2, torch.arange(ROWS))


def triplet(model, x, y):
    anchor, positive = views(model, x)
    return F.triplet_margin_loss(anchor, positive, positive.roll(3, 0))


def distillation(model, x, y):
    return F.kl_div(model(x).log_softmax(1), (x @ TEACHER).softmax(1), reduction="batchmean")


def dpo(model, x, y):
    ratios = model(x).log_softmax(1) - (0.1 * x @ TEACHER).log_softmax(1)
    chosen, rejected = (ratios.gather(1, labels[:, None]) for labels in (y, (y + 1) % 3))
    return -F.logsigmoid(0.5 * (chosen - rejected)).mean()


def squared_error(model, x, y):
    return ((model(x) - x @ TEACHER) ** 2).mean()


def of_derivatives(model, x, y):
    (slopes,) = torch.autograd.grad(model(x.requires_grad_()).sum(), x, create_graph=True)
    return (slopes - TEACHER[:, 0]).square().mean()


def negative(model, x, y):
    return -F.cosine_similarity(model(x), x @ TEACHER).mean()


@pytest.mark.parametrize("form", ["one line", "closure"])
@pytest.mark.parametrize(
    "loss", [crf, info_nce, triplet, distillation, dpo, squared_error, of_derivatives, negative]
)
def test_a_bare_loss_is_learnt(loss, form):
    def on(step):
        return loss(model, *points(torch.Generator().manual_seed(step)))

    def excess():
        return sum(on(1000 + step).item() for step in range(4)) / 4 + (loss is negative)

    model = Model()
    before = excess()
    optimizer = NewtonCG(model if form == "one line" else model.parameters())
    for step in range(40):
        if form == "closure":
            optimizer.step(lambda step=step: on(step))
        else:
            optimizer.zero_grad()
            on(step).backward()
            optimizer.step()
    assert excess() < 0.6 * before
    assert model.transitions.any() == (loss is crf)
