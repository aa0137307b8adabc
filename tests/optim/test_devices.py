"""Other devices' limits, emulated on a CPU; and the one-line form on CUDA, where there is one."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from newtoncg import ClassicNewtonCG, FullBatchNewtonCG, NewtonCG
from newtoncg.optim import devices
from newtoncg.optim.devices import noise
from tests.loops.kit import MLP, RNN, TRANSFORMER, WORDS, Rnn, Task, gap, texts, weights
from tests.optim import dense

PAST_A_REFRESH = 3
WITH_TABLE = Task(lambda: Rnn(nn.Embedding(WORDS, 3)), partial(texts, length=5))
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


class Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.add(func.overloadpacket.__name__)
        return func(*args, **kwargs or {})


class Mps(Kernels):
    """No float64; and no `eigh`, but for a tensor that has just been fetched with `cpu()`."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.fetched, self.refusals = None, 0

        def cpu(tensor):
            self.fetched = tensor.clone()
            return self.fetched

        monkeypatch.setattr(torch.Tensor, "cpu", cpu)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if "eigh" in func.overloadpacket.__name__.split("_") and args[0] is not self.fetched:
            self.refusals += 1
            raise NotImplementedError("MPS has no eigh")
        result = super().__torch_dispatch__(func, types, args, kwargs)
        assert all(getattr(t, "dtype", 0) != torch.float64 for t in tree_leaves(result)), (
            "MPS has no float64"
        )
        return result


def train(task, form, steps=PAST_A_REFRESH, **options):
    model = task.model()
    if form == "one line":
        task.run(model, optimizer := NewtonCG(model, **options), steps)
    else:
        optimizer = NewtonCG(model.parameters(), **options)
        for step in range(steps):
            optimizer.step(partial(task.loss, model, step))
    return model, optimizer


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("one line", {"cg_max_iter": 0}),
        ("closure", {"cg_max_iter": 0}),
        ("closure", {"cg_max_iter": 2}),
        ("closure", {"cg_max_iter": 2, "path": "autodiff"}),
    ],
)
def test_a_device_without_float64_or_eigh(monkeypatch, form, options):
    expected, _ = train(WITH_TABLE, form, weight_decay=0.1, **options)
    with Mps(monkeypatch) as mps:
        model, optimizer = train(WITH_TABLE, form, weight_decay=0.1, **options)
        with pytest.raises(AssertionError, match="no float64"):
            torch.ones(1).double()
    assert mps.refusals
    assert optimizer.last_step.cg_iterations == options["cg_max_iter"]
    assert gap(model, expected, WITH_TABLE.model()) < 1e-4


@pytest.mark.parametrize("kind", [FullBatchNewtonCG, ClassicNewtonCG])
def test_the_other_optimizers_need_no_float64(monkeypatch, kind):
    model = MLP.model()
    with Mps(monkeypatch):
        kind(model.parameters()).step(partial(MLP.loss, model, 0))
    assert MLP.loss(model, 0) < MLP.loss(MLP.model(), 0)


def test_a_device_whose_kernels_cannot_skip_still_skips_a_nan(monkeypatch):
    monkeypatch.setattr("newtoncg.optim.newton_cg.skips_on_device", lambda _: False)
    monkeypatch.setattr("newtoncg.optim.step.update.skips_on_device", lambda _: False)
    model, optimizer = train(MLP, "one line", 12)
    for step in range(12, 16):
        before = weights(model)
        (MLP.loss(model, step) * torch.nan).backward()
        optimizer.step()
        assert optimizer.last_step.skipped
        assert weights(model).equal(before)
        MLP.run(model, optimizer, [step])
    assert weights(model).isfinite().all()


@pytest.mark.parametrize("kind", ["cuda", "mps", "xpu"])
def test_any_devices_generator_is_restored(monkeypatch, kind):
    device, states = torch.device(kind, 0), {}
    module = SimpleNamespace(
        get_rng_state=states.get, set_rng_state=lambda state, where: states.update({where: state})
    )
    monkeypatch.setattr(torch, "get_device_module", {kind: module}.get)
    states[device] = "before"
    generators, draw = devices.Generators(device), torch.rand(1)
    states[device] = "after"
    generators.restore()
    assert states == {device: "before"}
    assert torch.rand(1) == draw


@pytest.mark.parametrize(("form", "iterations"), [("one line", 0), ("closure", 0), ("closure", 2)])
def test_no_tensor_lands_on_the_default_device(form, iterations):
    model, batches = WITH_TABLE.model(), [*map(WITH_TABLE.batch, range(PAST_A_REFRESH))]
    optimizer = NewtonCG(
        model if form == "one line" else model.parameters(), cg_max_iter=iterations
    )
    torch.set_default_device("meta")
    try:
        assert noise(3, 0, model.head.bias).abs().tolist() == [1, 1, 1]
        for x, y in batches:
            optimizer.step(lambda x=x, y=y: F.cross_entropy(model(x), y))
    finally:
        torch.set_default_device(None)
    assert gap(model, train(WITH_TABLE, form, cg_max_iter=iterations)[0], WITH_TABLE.model()) < 1e-4


class Unordered(torch.autograd.Function):
    """Its backward pass rounds differently each time, as one that adds in no fixed order does."""

    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, seed):
        return (seed * (1 + 2**-7 * torch.randn(seed.shape))).to(seed.dtype)


@pytest.mark.parametrize("casting", [True, False])
def test_the_self_check_allows_for_the_rounding_of_bfloat16_alone(casting):
    model = MLP.model()
    model.body.register_forward_hook(lambda _, x, y: Unordered.apply(y))

    def closure():
        with torch.autocast("cpu", torch.bfloat16, enabled=casting):
            return MLP.loss(model, 0)

    if casting:
        assert dense.linearise(list(model.parameters()), [closure], "cached").path == "cached"
    else:
        with pytest.raises(RuntimeError, match="mixes the examples"):
            dense.linearise(list(model.parameters()), [closure], "cached")


@pytest.mark.parametrize("packed", [False, True])
def test_an_lstm_moves_to_the_cpu_where_its_kernel_has_no_second_derivative(monkeypatch, packed):
    layer, x, moved = nn.LSTM(3, 4), torch.randn(5, 2, 3), []
    inputs = pack_padded_sequence(x, [5, 3]) if packed else x

    def product():
        closures = [lambda: F.mse_loss(layer(inputs)[1][1][0, :, :3], x[0])]
        system = dense.linearise(list(layer.parameters()), closures, "autodiff")
        return system.matvec(system.gradient)

    expected = product()
    assert devices.always_fuses_lstm(torch.device("mps"))
    monkeypatch.setattr(devices, "always_fuses_lstm", lambda _: True)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: moved.append(tensor) or tensor.clone())
    dense.assert_close(product(), expected, 1e-4)
    assert {*map(id, layer.parameters())} < {*map(id, moved)}


def test_a_device_that_adds_atomically_gets_no_index_add(monkeypatch):
    expected, _ = train(WITH_TABLE, "closure", 2, cg_max_iter=2)
    monkeypatch.setattr(devices, "_adds_atomically", lambda _: True)
    with Kernels() as kernels:
        model, _ = train(WITH_TABLE, "closure", 2, cg_max_iter=2)
    assert not {"index_add", "index_add_"} & kernels.names
    assert gap(model, expected, WITH_TABLE.model()) < 1e-3


@cuda
@pytest.mark.parametrize("task", [MLP, TRANSFORMER, RNN], ids=["mlp", "transformer", "rnn"])
def test_cuda_ends_where_the_cpu_does(task):
    task = replace(task, dtype=torch.float64)
    model = task.model().cuda()
    task.run(model, NewtonCG(model), 25, parts=2)
    assert gap(model.cpu(), task.trained(25), task.model()) < 1e-5


@cuda
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_cuda_learns_under_autocast_and_a_scaler(dtype):
    model = TRANSFORMER.model().cuda()
    optimizer, scaler = NewtonCG(model), torch.amp.GradScaler()
    for step in range(50):
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype):
            loss = TRANSFORMER.loss(model, step)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    TRANSFORMER.assert_learnt(model)
