"""How long steps are: on far and near targets, and on pretrained weights."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG

seeds = pytest.mark.parametrize("seed", range(3))


def mlp(outputs=1):
    return nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, outputs))


def train(optimizer, loss, steps, decay=True):
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 1 - decay, steps)
    for step in range(steps):
        optimizer.zero_grad()
        loss(step).backward()
        optimizer.step()
        schedule.step()


def unexplained(make, scale, seed, spoil=False):
    torch.manual_seed(seed)
    model, x = mlp(), torch.randn(210, 64, 8)
    y = scale * (x[..., :1] * x[..., 1:2].sigmoid() + x[..., 2:3].abs())
    if spoil:
        x[0, 0] *= 1e6
        y[0, 0] *= 1e6
    train(make(model.parameters()), lambda step: F.mse_loss(model(x[step]), y[step]), 200)
    return F.mse_loss(model(x[200:]), y[200:]).item() / y.flatten()[1:].var().item()


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_a_regression_at_any_scale_ends_below_adamws_best_rate(scale):
    def mean(make):
        return sum(unexplained(make, scale, seed) for seed in range(3)) / 3

    adamw = (partial(torch.optim.AdamW, lr=lr, fused=True) for lr in (0.01, 0.03, 0.1, 0.3, 1, 3))
    assert mean(NewtonCG) < min(map(mean, adamw))


@seeds
def test_one_huge_row_in_the_first_batch_does_not_stall_training(seed):
    assert unexplained(NewtonCG, 1, seed, spoil=True) < 0.03


@seeds
def test_new_targets_are_learnt_after_a_loss_near_zero(seed):
    torch.manual_seed(seed)
    model, x = mlp(2), torch.randn(64, 8)
    optimizer = NewtonCG(model)
    for labels in x[:, 0].gt(0).long(), x[:, 1].gt(0).long():
        losses = [optimizer.step(lambda y=labels: F.cross_entropy(model(x), y)) for _ in range(150)]
        assert losses[-1] < 0.01


@seeds
def test_the_weights_settle_once_the_fit_is_perfect(seed):
    torch.manual_seed(seed)
    model, x = mlp(3), torch.randn(32, 8)
    optimizer, norms = NewtonCG(model), []
    for _ in range(2):
        train(optimizer, lambda _: F.cross_entropy(model(x), x[:, :3].argmax(1)), 100, decay=False)
        norms.append(model[2].weight.norm().item())
    assert norms[1] < 1.05 * norms[0]


@seeds
def test_a_lone_linear_classifier_is_not_held_back(seed):
    torch.manual_seed(seed)
    x, model = torch.randn(64, 5), nn.Linear(5, 2)
    y = (x[:, 0] > x[:, 1]).long()
    train(NewtonCG(model), lambda _: F.cross_entropy(model(x), y), 100, decay=False)
    assert F.cross_entropy(model(x), y) < 0.05


@seeds
def test_many_rare_labels_are_learnt(seed):
    torch.manual_seed(seed)
    model, x, planted = mlp(56), torch.randn(201, 64, 8), F.normalize(torch.randn(8, 56), dim=0)
    y = (x @ planted > 1.7).float()
    train(NewtonCG(model), lambda s: F.binary_cross_entropy_with_logits(model(x[s]), y[s]), 200)
    chosen = model(x[-1]) > 0
    assert 2 * (chosen * y[-1]).sum() / (chosen.sum() + y[-1].sum()) > 0.8


def moves_of_pretrained(gradients):
    """The root mean square of each step, as a share of the weights'."""
    weight = nn.Parameter(torch.randn(64, 4) @ torch.randn(4, 64) / 40)
    optimizer, shares = NewtonCG([weight]), []
    for gradient in gradients:
        before, weight.grad = weight.detach().clone(), gradient
        optimizer.step()
        shares.append(((weight - before).norm() / before.norm()).item())
    return shares


def test_pretrained_weights_move_slowly_until_gradients_agree():
    noise = torch.randn(20, 64, 64)
    assert max(moves_of_pretrained(noise)) < 1e-3
    first, *_, last = moves_of_pretrained(noise + noise[0].T)
    assert 7 * first < last < 0.005


def test_pretrained_weights_go_three_times_as_far_under_a_new_head():
    def step_size(new_head):
        torch.manual_seed(0)
        body, head = nn.Parameter(torch.randn(16, 16)), nn.Parameter(torch.randn(4, 16))
        groups = [{"params": [body], "role": "matrix", "pretrained": True}]
        groups.append({"params": [head], "role": "head", "pretrained": not new_head})
        optimizer, body.grad, head.grad = NewtonCG(groups), body.data.clone(), head.data.clone()
        for _ in range(5):
            optimizer.step()
        return optimizer.param_groups[0]["step_size"]

    assert step_size(new_head=True) == pytest.approx(3 * step_size(new_head=False), rel=0.01)


def test_batches_with_no_signal_change_nothing():
    gradients, nothing = list(torch.randn(6, 64, 64)), [torch.zeros(64, 64)] * 3
    torch.manual_seed(1)
    plain = moves_of_pretrained(gradients)
    torch.manual_seed(1)
    assert moves_of_pretrained(nothing + gradients + nothing) == [0] * 3 + plain + [0] * 3


def test_a_head_on_small_pretrained_features_takes_longer_steps():
    def step_size(scale):
        torch.manual_seed(0)
        body, head, x = nn.Linear(64, 64, bias=False), nn.Linear(64, 9), torch.randn(8, 64)
        body.weight.data = torch.randn(64, 2) @ torch.randn(2, 64)
        optimizer = NewtonCG([{"params": body.parameters()}, {"params": head.parameters()}])
        optimizer.step(lambda: F.cross_entropy(head(scale * body(x).sign()), torch.arange(8)))
        return optimizer.state[head.weight]["size"]

    assert step_size(0.05) == pytest.approx(2 * step_size(0.1), rel=0.05)
