"""The direction of a step, what it costs, and the state that it keeps."""

import collections

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from newtoncg import NewtonCG
from newtoncg.optim.step import constants
from tests.optim import dense


def momentum(step):
    return min(0.9, 1 - 1 / (1.5 + step / 20))


def dense_direction(gradients, rows, columns):
    """M⁻¹m on flat vectors, with dense matrices throughout. Each side is a list of its blocks."""
    sides = [np.zeros((n, n)) for n in gradients[0].shape]
    mean, covariance = 0, np.zeros((gradients[0].size,) * 2)
    vectors = np.eye(len(covariance))
    for step, gradient in enumerate(gradients, 1):
        if step in (1, 3, 4):
            products = gradient @ gradient.T, gradient.T @ gradient
            sides = [0.97 * side + product for side, product in zip(sides, products, strict=True)]
        flat = gradient.flatten()
        mean = momentum(step) * mean + (1 - momentum(step)) * flat
        covariance = 0.97 * covariance + 0.03 * np.outer(flat, flat)
        variances = (vectors.T @ covariance @ vectors).diagonal()
        covariance = vectors * variances @ vectors.T
        if step in (1, 3):
            bases = [np.eye(len(side)) for side in sides]
            for basis, side, blocks in zip(bases, sides, (rows, columns), strict=True):
                for block in blocks:
                    own = side[block, block] / side[block, block].diagonal().mean()
                    slope = np.diag(np.linspace(0, 1e-3, len(own)))
                    basis[block, block] = np.linalg.svd(own + slope)[0]
            vectors = np.kron(*bases)
            covariance = vectors * (vectors.T @ covariance @ vectors).diagonal() @ vectors.T
    roots = (variances / (1 - 0.97**step)) ** 0.5 + 1e-5 / flat.size**0.5
    return torch.from_numpy(np.linalg.solve(vectors * roots @ vectors.T, mean))


def moves(layer, gradients, **group):
    """How far each gradient moves a layer's weights. All count as one length."""
    optimizer, found = NewtonCG([{"params": [layer.weight], **group}], model=layer), []
    torch.optim.lr_scheduler.ConstantLR(optimizer, 1.0)
    for gradient in gradients:
        before, layer.weight.grad = layer.weight.detach().clone(), gradient / gradient.norm()
        optimizer.step()
        found.append(before - layer.weight.detach())
    return found


class Conv1D(nn.Module):
    """As Hugging Face's, whose rows are the inputs."""

    def __init__(self, *shape):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape))


class Experts(Conv1D):
    pass


THIRDS = [slice(0, 4), slice(4, 8), slice(8, 12)]


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    ("build", "rows", "columns"),
    [
        (lambda: nn.Linear(3, 4), [slice(4)], [slice(3)]),
        (lambda: nn.Linear(13, 5), [slice(5)], THIRDS),  # with an input left over
        (lambda: nn.Linear(4, 9), [], [slice(4)]),
        (lambda: Conv1D(12, 5), THIRDS, [slice(5)]),
        (lambda: nn.Conv1d(4, 5, 3), [slice(5)], THIRDS),
    ],
    ids=["short", "blocks", "many outputs", "transposed", "convolution"],
)
def test_the_direction_is_that_of_dense_matrices(build, rows, columns, monkeypatch):
    monkeypatch.setattr(constants, "BLOCK", 8)
    layer = build()
    gradients = torch.randn(7, *layer.weight.shape) + torch.randn(layer.weight.shape)
    matrices = F.normalize(gradients.flatten(1)).view(7, len(layer.weight), -1).numpy()
    moved, expected = (
        moves(layer, gradients)[-1].flatten(),
        dense_direction(matrices, rows, columns),
    )
    dense.assert_close(moved / moved.norm(), expected / expected.norm(), 1e-6)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("transposed", [False, True])
def test_a_pretrained_matrix_has_blocks_of_a_quarter_the_size(transposed, monkeypatch):
    monkeypatch.setattr(constants, "BLOCK", 8)
    layer = Conv1D(16, 9) if transposed else nn.Linear(16, 9)
    gradients = torch.randn(7, *layer.weight.shape) + torch.randn(layer.weight.shape)
    sides = [], [slice(start, start + 2) for start in range(0, 16, 2)]
    matrices = F.normalize(gradients.flatten(1)).view_as(gradients).numpy()
    expected = dense_direction(matrices, *(sides[::-1] if transposed else sides))
    moved = moves(layer, gradients, role="matrix", pretrained=True)[-1].flatten()
    dense.assert_close(moved / moved.norm(), expected / expected.norm(), 1e-6)


@pytest.mark.usefixtures("float64")
def test_each_expert_has_bases_of_its_own():
    gradients = torch.randn(7, 3, 8, 9)
    moved = moves(Experts(3, 8, 9), gradients)[-1]
    scaled = F.normalize(gradients.flatten(1)).view_as(gradients)
    for own, matrices in zip(moved.flatten(1), scaled.unbind(1), strict=True):
        expected = dense_direction(matrices.numpy(), [slice(8)], [slice(9)])
        dense.assert_close(own / own.norm(), expected / expected.norm(), 1e-4)


@pytest.mark.usefixtures("float64")
def test_vectors_and_embeddings_take_adams_direction():
    table = nn.Embedding(5, 3)
    twin, gradients = table.weight.detach().clone(), torch.randn(9, 5, 3)
    adam = torch.optim.Adam([twin], eps=1e-5 / 15**0.5)
    for step, (gradient, moved) in enumerate(zip(gradients, moves(table, gradients), strict=True)):
        adam.param_groups[0]["betas"] = momentum(step + 1), 0.999
        before, twin.grad = twin.clone(), gradient / gradient.norm()
        adam.step()
        dense.assert_close(moved, (before - twin) / 1e-3 * 2.5 / 64, 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_correlated_inputs_are_fitted_far_better_than_by_adam_at_any_width(seed):
    torch.manual_seed(seed)
    mix = torch.block_diag(*(torch.linalg.qr(torch.randn(200, 200)).Q for _ in range(3)))
    x = torch.randn(60, 256, 600) * torch.logspace(0, -1.5, 200).repeat(3) @ mix
    planted = torch.randn(600, 200) / 400

    def error(make):
        layer = nn.Linear(600, 200, bias=False)
        nn.init.zeros_(layer.weight)
        optimizer = make(layer)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(x))
        for batch in x:
            layer.weight.grad = (layer(batch).detach() - batch @ planted).T @ batch
            optimizer.step()
            schedule.step()
        return (layer.weight.T - planted).norm()

    adam = min(
        error(lambda m, r=r: torch.optim.Adam(m.parameters(), r)) for r in (5e-4, 1.5e-3, 5e-3)
    )
    assert error(lambda m: NewtonCG([{"params": m.parameters(), "role": "matrix"}])) < 0.7 * adam


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_weights_keep_updates_far_below_their_spacing(dtype):
    def drift(dtype):
        gain = nn.Parameter(torch.ones(20_000, dtype=dtype))
        optimizer = NewtonCG([{"params": [gain], "role": "vector", "pretrained": True}])
        for _ in range(30):
            gain.grad = torch.ones_like(gain)
            optimizer.step()
        return 1 - gain.double().mean().item()

    state = torch.get_rng_state()
    assert drift(torch.float32) < torch.finfo(dtype).eps / 2
    assert drift(dtype) == pytest.approx(drift(torch.float32), rel=0.1)
    assert torch.get_rng_state().equal(state)


def test_the_state_of_a_wide_model_is_at_most_one_and_a_half_times_adamws():
    model = nn.Sequential(nn.Embedding(99, 1024), nn.Linear(1024, 1024), nn.Linear(1024, 2))
    optimizer = NewtonCG(model)
    for param in model.parameters():
        param.grad = torch.zeros_like(param)
    optimizer.step()  # as `torch.distributed.checkpoint` makes all state
    state = optimizer.state_dict()
    size = sum(leaf.nbytes for leaf in tree_leaves(state) if torch.is_tensor(leaf))
    assert state.keys() == {"state", "param_groups"}
    assert 1 < size / (2 * sum(param.nbytes for param in model.parameters())) <= 1.5


class Operators(TorchDispatchMode):
    WAITS = ("_local_scalar_dense", "nonzero", "_unique2", "_linalg_eigh", "equal", "is_nonzero")

    def __init__(self):
        super().__init__()
        self.counts = collections.Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.counts[func.overloadpacket.__name__] += 1
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("form", ["loop", "closure", "parts"])
@pytest.mark.parametrize("pretrained", [False, True])
def test_an_ordinary_step_never_waits(form, pretrained, monkeypatch):
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
    model = nn.Sequential(nn.Embedding(99, 16), layer, nn.Flatten(), nn.Linear(4 * 16, 3))
    ids, labels = torch.randint(99, (4, 4)), torch.arange(4) % 3
    groups = [{"params": model.parameters(), "pretrained": pretrained}]
    optimizer = NewtonCG(groups, model=model, weight_decay=0.01)

    def loss():
        return F.cross_entropy(model(ids), labels)

    def waits():
        with Operators() as seen:
            optimizer.zero_grad()
            if form == "loop":
                loss().backward()
            optimizer.step({"loop": None, "closure": loss, "parts": [loss, loss]}[form])
        return bool(set(Operators.WAITS) & set(seen.counts))

    assert [step for step in range(1, 12) if waits()] == [1, 3, 7]
    monkeypatch.setattr(torch.Tensor, "tolist", None)  # which no operator would show
    assert not any(waits() for _ in range(2))
