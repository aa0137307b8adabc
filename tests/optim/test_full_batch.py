import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from torch import nn

from newtoncg import FullBatchNewtonCG
from tests.optim import zoo

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("classes", [2, 4])
def test_reaches_scikit_learns_logistic_regression(classes):
    x, y = make_classification(200, 12, n_informative=6, n_classes=classes, random_state=0)
    expected = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(x, y)
    model = nn.Linear(12, len(expected.coef_))
    optimizer = FullBatchNewtonCG(
        [{"params": [model.weight], "weight_decay": 1 / (0.5 * len(x))}, {"params": [model.bias]}]
    )
    x, y = torch.tensor(x), torch.tensor(y)

    def closure():
        if classes == 2:
            return F.binary_cross_entropy_with_logits(model(x)[:, 0], y.double())
        return F.cross_entropy(model(x), y)

    losses = [optimizer.step(closure).item() for _ in range(20)]
    assert np.diff(losses).max() < 1e-14
    np.testing.assert_allclose(model.weight.detach(), expected.coef_, atol=1e-8)
    assert optimizer.last_step.gradient_norm < 1e-10


@pytest.mark.parametrize("start", [[-1.2, 1.0], [0.0, 3.0], [-1.2, 1.0] * 5])
def test_solves_rosenbrock(start):
    w = torch.tensor(start, requires_grad=True)
    optimizer = FullBatchNewtonCG([w])
    for _ in range(100):
        optimizer.step(lambda: ((1 - w[::2]) ** 2 + 100 * (w[1::2] - w[::2] ** 2) ** 2).sum())
    assert (w - 1).abs().max() < 1e-9


def test_follows_the_gradient_where_curvature_is_negative():
    w = torch.tensor([0.1], requires_grad=True)
    optimizer = FullBatchNewtonCG([w])
    optimizer.step(lambda: w.cos().sum())
    assert optimizer.last_step.exit_reason == "negative_curvature"
    assert optimizer.last_step.fallback_fraction == 1
    for _ in range(30):
        optimizer.step(lambda: w.cos().sum())
    assert w.cos().item() == pytest.approx(-1)


def test_backs_away_from_where_the_loss_is_undefined():
    w = torch.tensor([5.0], requires_grad=True)
    optimizer = FullBatchNewtonCG([w])
    for _ in range(20):
        optimizer.step(lambda: (w - w.log()).sum())  # the first Newton step lands on -15
    assert w.item() == pytest.approx(1)


def test_returns_the_objective_before_the_step():
    w = torch.tensor([3.0], requires_grad=True)
    loss = FullBatchNewtonCG([w], weight_decay=2).step(lambda: ((w - 1) ** 2).sum())
    assert (loss.item(), w.item()) == pytest.approx((4 + 9, 0.5))


def test_an_interrupted_line_search_leaves_the_weights():
    w = torch.tensor([3.0], requires_grad=True)

    def closure():
        if w.item() != 3:
            raise KeyboardInterrupt
        return w.square().sum()

    with pytest.raises(KeyboardInterrupt):
        FullBatchNewtonCG([w]).step(closure)
    assert w.item() == 3


def test_trial_passes_see_the_same_dropout_and_move_batch_norm_once():
    net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))
    x, masks = torch.randn(zoo.BATCH, 3), []
    net[2].register_forward_hook(lambda module, inputs, output: masks.append(output == 0))
    FullBatchNewtonCG(net.parameters()).step(lambda: net(x).square().mean())
    assert len(masks) > 1
    assert all(mask.equal(masks[0]) for mask in masks)
    assert net[1].num_batches_tracked == 1


@pytest.mark.parametrize("seed", range(4))
def test_rounding_does_not_throw_a_solved_softmax_off_its_optimum(seed):
    torch.manual_seed(seed)
    data = make_classification(200, 12, n_informative=6, n_classes=4, random_state=0)
    (x, y), model, lengths = map(torch.tensor, data), nn.Linear(12, 4), []
    groups = [{"params": [model.weight], "weight_decay": 0.01}, {"params": [model.bias]}]
    optimizer = FullBatchNewtonCG(groups)
    for _ in range(20):
        optimizer.step(lambda: F.cross_entropy(model(x), y))
        lengths.append(optimizer.last_step.gradient_norm)
    assert max(lengths[-6:]) < 1e-10
