"""Sparse embeddings, and two models in one loop."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG
from tests.loops.kit import ROWS, WORDS, Task, tokens


@pytest.mark.parametrize("kind", [nn.Embedding, nn.EmbeddingBag])
def test_a_sparse_table_changes_only_where_it_is_read(kind):
    def draw(generator):
        ids, labels = (tensor[:, :1] for tensor in tokens(generator))
        return ids, labels % 3

    task = Task(lambda: nn.Sequential(kind(WORDS, 4, sparse=True), nn.Linear(4, 3)), draw)
    model = task.trained(40, parts=2, weight_decay=0.1)
    task.assert_learnt(model)
    changed = (model[0].weight != task.model()[0].weight).any(1)
    assert changed.tolist() == [word < WORDS // 4 for word in range(WORDS)]


def test_two_models_with_an_optimizer_each_as_in_a_gan():
    forger, critic = nn.Linear(2, 1), nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
    forgers, critics = NewtonCG(forger), NewtonCG(critic)
    start = forger.bias.item()
    for _ in range(25):
        forged = forger(torch.randn(ROWS, 2))
        critics.zero_grad()
        F.softplus(-critic(torch.randn(ROWS, 1) + 5)).mean().backward()
        F.softplus(critic(forged.detach())).mean().backward()
        critics.step()
        forgers.zero_grad()
        F.softplus(-critic(forged)).mean().backward()
        forgers.step()
    assert forger.bias > start + 0.2
