"""A step without a solve: its direction, its size, and what it costs."""

import collections
import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parameters_to_vector
from torch.utils._python_dispatch import TorchDispatchMode

from newtoncg import NewtonCG
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.probing.origin import concentration
from tests.optim import dense


def train(model, loss, steps, decay=False, **options):
    optimizer = NewtonCG(model, **options)
    for step in range(steps):
        if decay:
            optimizer.param_groups[0]["lr"] = 1 - step / steps
        optimizer.zero_grad()
        loss(step).backward()
        optimizer.step()
    return optimizer


def mlp(outputs, inputs=8, width=32):
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, outputs))


@pytest.mark.usefixtures("float64")
def test_the_direction_follows_the_formula():
    """Step 13 neither probes nor refreshes, so the state before it gives all of it."""
    model, x = mlp(3, width=6), torch.randn(13, 16, 8)

    def loss(step):
        return F.cross_entropy(model(x[step]), x[step, :, :3].argmax(1))

    optimizer = train(model, loss, 12)
    states, run = copy.deepcopy([list(optimizer.state.values()), optimizer.state_dict()["run"]])
    before = [param.detach().clone() for param in model.parameters()]
    optimizer.zero_grad()
    loss(12).backward()
    optimizer.step()

    params = list(model.parameters())
    norm = parameters_to_vector(param.grad for param in params).norm()
    usual, floor = run["usual_norm"].clamp(norm / 3, 3 * norm), 1e-5 / 75**0.5
    for param, old, state in zip(params[:2], before, states, strict=False):
        matrix = param.ndim == 2
        left, right = (state[f"{s}_basis"] for s in ("left", "right")) if matrix else (None, None)
        gradient = (left.T @ param.grad @ right if matrix else param.grad) / usual
        mean = state["momentum"].lerp(gradient, 0.1)
        mean = (mean.lerp(gradient, 0.1) if matrix else mean) / (1 - 0.9**13)
        square = state["second_moment"].lerp(gradient.square(), 0.03) / (1 - 0.97**13)
        direction = mean / (square.sqrt() + floor)
        if matrix:
            direction = left @ direction @ right.T
            direction *= 0.3 / direction.square().mean().sqrt()
        annealing = (1 + 12 / 100) ** -0.5
        size = min(optimizer.last_step.step_size * state["pace"], 0.03 * annealing)
        expected = size * direction
        dense.assert_close(old - param, expected, 1e-6)


@pytest.mark.usefixtures("float64")
def test_the_bases_are_the_eigenvectors_of_a_kronecker_covariance():
    layer = nn.Linear(4, 3, bias=False)
    left, right = (torch.linalg.qr(torch.randn(n, n)).Q for n in (3, 4))
    roots = left * 3.0 ** torch.arange(3), right * 3.0 ** torch.arange(4)

    def loss(_):
        return (layer(roots[1].T) * (roots[0] @ torch.randn(3, 4)).T).sum()

    state = train(layer, loss, 120, lr=0).state[layer.weight]
    for side, planted in ("left", left), ("right", right):
        assert (state[f"{side}_basis"].T @ planted).diagonal().abs().min() > 0.95


@pytest.mark.parametrize("scale", [0.1, 1, 100])
def test_a_step_moves_unseen_rows_losses_by_about_the_set_amount(scale):
    """Whatever the scale of the inputs. The head stays, so all of the change is the body's."""
    model, x = mlp(4), scale * torch.randn(41, 256, 8)
    model[0].weight.data /= max(scale, 1)
    model[2].requires_grad_(False).weight.mul_(30)
    labels = torch.randint(4, (41, 256))

    def loss(step):
        seen.append(F.cross_entropy(model(x[-1]).detach(), labels[-1], reduction="none"))
        return F.cross_entropy(model(x[step]), labels[step])

    seen = []
    train(model, loss, 34)
    change = (seen[-1] - seen[-2]).square().mean().sqrt()
    assert 0.4 < change / CONSTANTS.body_change < 2


@pytest.mark.parametrize(("classes", "trained", "share"), [(2, 0, 1), (2, 1, 0.48), (50, 1, 1)])
def test_pretrained_features_move_less_where_there_is_little_to_learn(classes, trained, share):
    """The planted spectrum is a trained matrix's, and √(log 2 / 3) is 0.48."""
    model, x = mlp(classes, inputs=64, width=64), torch.randn(256, 64)
    model[0].weight.data *= torch.logspace(0, -trained, 64) / 100
    model[0].bias.data.zero_()
    model[2].weight.data /= 1e4
    model[2].requires_grad_(False)
    before = model[:2](x).detach()
    train(model, lambda _: F.cross_entropy(model(x), torch.arange(256) % classes), 1)
    change = (model[:2](x) - before).norm() / before.norm()
    assert change.item() == pytest.approx(share * CONSTANTS.feature_change, rel=0.25)


@pytest.mark.parametrize("shape", [(32, 32), (40, 700), (600, 64)])
@pytest.mark.parametrize("init", [nn.init.normal_, nn.init.uniform_, nn.init.orthogonal_])
def test_no_usual_first_weights_look_trained(shape, init):
    assert concentration(init(torch.empty(shape))) < CONSTANTS.trained_concentration
    assert concentration(torch.zeros(shape)) is None


def test_steps_do_not_grow_with_the_weights_of_saturated_units():
    model, x = mlp(2), torch.randn(64, 8)
    model[0].weight.data *= 300
    seen = []

    def loss(_):
        seen.append(model[0].weight.detach().clone())
        return F.cross_entropy(model(x), torch.arange(64) % 2)

    train(model, loss, 12)
    moves = torch.stack(seen).diff(dim=0).square().mean((1, 2)).sqrt()
    assert 0 < moves.max() < 1.05 * CONSTANTS.longest * CONSTANTS.level


def test_a_pretrained_body_is_not_wrecked_behind_a_tiny_head():
    model, x = mlp(4), torch.randn(64, 8)
    model[0].weight.data /= 100
    model[0].bias.data.zero_()
    model[2].weight.data /= 1e4
    features = []

    def loss(_):
        features.append(model[:2](x).detach())
        return F.cross_entropy(model(x), x[:, :4].argmax(1))

    train(model, loss, 8)
    changes = torch.stack(features).diff(dim=0).norm(dim=(1, 2)) / features[0].norm()
    assert changes[0] < 1.5 * CONSTANTS.feature_change


def regression(scale, spoil=False):
    torch.manual_seed(0)
    model, x = mlp(1), torch.randn(151, 64, 8)
    y = scale * (3 + x[..., :1] * x[..., 1:2].sigmoid() + x[..., 2:3].abs())
    if spoil:
        x[0, 0] *= 1e6
        y[0, 0] *= 1e6
    train(model, lambda step: F.mse_loss(model(x[step]), y[step]), 150, decay=True)
    return 1 - F.mse_loss(model(x[-1]), y[-1]).item() / y[-1].var().item()


def test_the_scale_of_the_targets_hardly_matters():
    fits = [regression(scale) for scale in (1e-8, 1e-3, 1e-2, 1, 1e3, 1e8)]
    assert min(fits) > 0.9
    assert max(fits) - min(fits) < 0.05


def test_the_body_learns_the_same_weights_at_any_scale_of_the_targets():
    def body_move(scale):
        torch.manual_seed(0)
        model, x = mlp(1), torch.randn(20, 64, 8)
        y, start = scale * (3 + x[..., :1].abs()), model[0].weight.detach().clone()
        train(model, lambda step: F.mse_loss(model(x[step]), y[step]), 20)
        return model[0].weight.detach() - start

    small, large = body_move(1e-3), body_move(1e5)
    assert (small - large).norm() < 0.03 * large.norm()


def test_one_huge_row_in_the_first_batch_does_not_stall_training():
    assert regression(1, spoil=True) > regression(1) - 0.05


def test_a_head_with_no_body_is_not_held_back():
    def final_loss(seed):
        torch.manual_seed(seed)
        x, model = torch.randn(64, 5), nn.Linear(5, 2)
        y = (x[:, 0] > x[:, 1]).long()
        train(model, lambda _: F.cross_entropy(model(x), y), 100)
        return F.cross_entropy(model(x), y).item()

    assert sum(map(final_loss, range(10))) / 10 < 0.1


def test_many_rare_labels_are_learned():
    model, x, planted = mlp(56), torch.randn(201, 64, 8), F.normalize(torch.randn(8, 56), dim=0)
    y = (x @ planted > 1.7).float()
    train(model, lambda s: F.binary_cross_entropy_with_logits(model(x[s]), y[s]), 200, decay=True)
    chosen = model(x[-1]) > 0
    assert 2 * (chosen * y[-1]).sum() / (chosen.sum() + y[-1].sum()) > 0.8


def test_a_closure_runs_once_a_step_though_it_is_probed():
    model, calls = mlp(2), []
    optimizer = NewtonCG(model.parameters(), cg_max_iter=0)

    def closure():
        calls.append(x := torch.randn(16, 8))
        return F.cross_entropy(model(x), x[:, 0].gt(0).long())

    for _ in range(8):
        optimizer.step(closure)
    assert len(calls) == 8


def test_the_callers_groups_are_left_as_given():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 2))
    optimizer = NewtonCG(model.parameters())
    before = dict(optimizer.param_groups[0])
    with pytest.warns(UserWarning, match="autodiff"):
        optimizer.step(lambda: F.cross_entropy(model(torch.randn(4, 3)), torch.arange(4) % 2))
    assert optimizer.param_groups[0] == before


class Operators(TorchDispatchMode):
    """Counts operators other than views, and those among them that make the host wait."""

    WAITS = ("_local_scalar_dense", "nonzero", "_unique2", "_linalg_eigh", "equal", "is_nonzero")

    def __init__(self):
        super().__init__()
        self.counts = collections.Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        view = func.is_view or func is torch.ops.aten._unsafe_view.default
        if not (view or func.namespace == "profiler"):
            self.counts[func.overloadpacket.__name__] += 1
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("width", [32, 256])
def test_an_ordinary_step_takes_few_operators_and_never_waits(width, monkeypatch):
    layer = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0.0, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
    model = nn.Sequential(nn.Embedding(99, width), encoder, nn.Flatten(), nn.Linear(4 * width, 3))
    ids, labels = torch.randint(99, (4, 4)), torch.arange(4) % 3
    optimizer = train(model, lambda _: F.cross_entropy(model(ids), labels), 11, weight_decay=0.01)
    monkeypatch.setattr(torch.Tensor, "tolist", None)  # which no operator would show
    for _ in range(2):  # One of them updates the factors too.
        with Operators() as seen:
            optimizer.zero_grad()
            F.cross_entropy(model(ids), labels).backward()
            optimizer.step()
        assert 100 < seen.counts.total() < 300, seen.counts
        assert not set(Operators.WAITS) & set(seen.counts)
