"""The support table: each model trains untuned, on the path that the manual says."""

import re
import warnings
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from newtoncg import FullBatchNewtonCG, NewtonCG
from newtoncg.optim.solve.cached import pieces
from tests.optim import zoo

MANUAL = Path(__file__).parents[2] / "docs" / "support.md"
SOLVING = partial(NewtonCG, cg_max_iter=3)


def train(case, closure=None, steps=30, cg_max_iter=3, **options):
    """Return the optimizer and its warnings, having checked that the loss falls."""
    optimizer = NewtonCG(case.model.parameters(), cg_max_iter=cg_max_iter, **options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        losses = [optimizer.step(closure or case.closure).item() for _ in range(steps)]
    assert sum(losses[-3:]) < 0.8 * sum(losses[:3])
    return optimizer, [str(w.message) for w in caught if "NewtonCG" in str(w.message)]


@pytest.mark.parametrize("name", zoo.CASES)
def test_trains(name):
    _, path, blames = zoo.CASES[name]
    optimizer, warned = train(zoo.make(name))
    assert optimizer.last_step.path == path
    assert len(warned) == (path == "autodiff")
    assert all(re.search(blames, message) for message in warned)


@pytest.mark.parametrize("name", [name for name in zoo.CASES if "hugging_face" not in name][::3])
def test_trains_without_a_solve(name):
    optimizer, warned = train(zoo.make(name), steps=60, cg_max_iter=None)
    assert (optimizer.last_step.cg_iterations, warned) == (0, [])


def test_each_row_of_the_manual_has_its_test():
    rows = re.findall(r"\| (cached|autodiff|refused) \| `(\w+)` \|$", MANUAL.read_text(), re.M)
    cases = {(path, name.partition("-")[0]) for name, (_, path, _) in zoo.CASES.items()}
    tests = "".join(path.read_text() for path in Path(__file__).parent.rglob("test_*.py"))
    assert {case for case in cases if case[0] == "cached"} <= set(rows)
    assert all(f"def test_{name}(" in tests for _, name in set(rows) - cases)


@pytest.mark.parametrize("name", ["stacked_bidirectional-tanh", "fused_attention"])
@pytest.mark.parametrize("where", ["closure", "step", "weights"])
def test_bfloat16(name, where):
    case, casting = zoo.make(name), torch.autocast("cpu", torch.bfloat16)
    if where == "weights":
        case.model.bfloat16()
        optimizer, _ = train(case)
    elif where == "closure":
        optimizer, _ = train(case, casting(case.closure))
    else:
        with casting:
            optimizer, _ = train(case)
    assert optimizer.last_step.path == "cached"


def test_parameter_groups():
    case = zoo.mlp()
    still, decayed, *rest = case.params
    before = [param.detach().clone() for param in case.params]
    groups = [{"params": [still], "lr": 0}, {"params": [decayed], "lr": 0.5}, {"params": rest}]
    optimizer = SOLVING(groups)
    optimizer.step(case.closure)
    torch.manual_seed(0)
    whole = zoo.mlp()
    SOLVING(whole.params).step(whole.closure)
    for lr, start, grouped, plain in zip(
        [0, 0.5, 1, 1], before, case.params, whole.params, strict=True
    ):
        torch.testing.assert_close(grouped - start, lr * (plain - start))
    assert optimizer.last_step.path == "cached"


def test_batch_in_parts():
    case, labels = zoo.make("time_first-tanh"), torch.arange(zoo.BATCH) % zoo.CLASSES
    parts = [
        lambda rows=rows: F.cross_entropy(case.outputs()[rows], labels[rows])
        for rows in (slice(2), slice(2, None))
    ]
    assert train(case, parts)[0].last_step.path == "cached"


def test_batch_norm_moves_once_a_step():
    case, plain = zoo.make("batch_norm"), zoo.make("batch_norm")
    with pytest.warns(UserWarning, match="BatchNorm"):
        SOLVING(case.params).step(case.closure)  # runs the closure on both paths
    plain.closure()
    assert all(map(torch.equal, case.model.buffers(), plain.model.buffers()))


def test_coupling_that_starts_later_is_noticed():
    norm = nn.BatchNorm1d(zoo.WIDTH, affine=False).eval()
    case = zoo.encoder(norm, lambda x, *_: norm(x.mean(1)))
    optimizer, _ = train(case)
    assert optimizer.last_step.path == "cached"
    norm.train()
    with pytest.warns(UserWarning, match="BatchNorm"):
        optimizer.step(case.closure)
    assert optimizer.last_step.path == "autodiff"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript():
    layer = torch.jit.trace(nn.Linear(zoo.WIDTH, zoo.WIDTH), torch.ones(1, zoo.WIDTH))
    optimizer, warned = train(zoo.encoder(layer, lambda x, *_: layer(x.mean(1))))
    assert (optimizer.last_step.path, len(warned)) == ("autodiff", 1)


def test_the_self_check_catches_a_wrong_layer_rule(monkeypatch):
    right = pieces.piece
    monkeypatch.setattr(pieces, "piece", lambda kind, i, calls: right(kind, i, calls * 2))
    case = zoo.mlp()
    with pytest.warns(UserWarning, match="differ from autograd"):
        SOLVING(case.params).step(case.closure)


def test_path_cached_raises_rather_than_falls_back():
    case = zoo.make("derived_weights")
    with pytest.raises(RuntimeError, match="WeightNorm"):
        SOLVING(case.params, path="cached").step(case.closure)


def assert_refused(case, message, optimizers=(SOLVING, FullBatchNewtonCG), **options):
    before = [param.detach().clone() for param in case.params]
    for optimizer in optimizers:
        with pytest.raises(RuntimeError, match=message):
            optimizer(case.params, **options).step(case.closure)
    assert all(map(torch.equal, case.params, before))


@pytest.mark.parametrize("call", [torch.Tensor.backward, torch.autograd.backward])
def test_backward_in_the_closure(call):
    assert_refused(zoo.mlp(loss=lambda z: call(z.square().mean())), "called backward")


@pytest.mark.parametrize("kind", [nn.Embedding, nn.EmbeddingBag])
@pytest.mark.parametrize("option", [{"max_norm": 1.0}, {"scale_grad_by_freq": True}])
def test_embedding_options(kind, option):
    table, ids = kind(zoo.WORDS, zoo.CLASSES, **option), zoo.tokens()[0][:, :1]
    assert_refused(zoo.Case([table], lambda: table(ids).flatten(1)), next(iter(option)))


def test_reentrant_checkpoint():
    layer = nn.Linear(zoo.WIDTH, zoo.WIDTH)
    case = zoo.encoder(layer, lambda x, *_: checkpoint(layer, x, use_reentrant=True).mean(1))
    assert_refused(case, "use_reentrant=False")


def cube(backward):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Cube", (torch.autograd.Function,), methods).apply


@pytest.mark.parametrize("kind", ["marked", "detached"])
def test_function_with_first_derivatives_only(kind):
    def backward(ctx, grad):
        return 3 * ctx.saved_tensors[0].detach() ** 2 * grad.detach()

    function = cube(
        torch.autograd.function.once_differentiable(backward) if kind == "marked" else backward
    )
    case = zoo.encoder(nn.Identity(), lambda x, *_: function(x).mean(1))
    assert_refused(case, "ordinary PyTorch operations", [SOLVING], path="autodiff")
    if kind == "marked":
        assert_refused(case, "once_differentiable", [FullBatchNewtonCG])
    assert train(case)[0].last_step.path == "cached"


def test_loss_without_second_derivative():
    layer, x = nn.Linear(3, 4), torch.randn(2, 6, 3)
    labels, lengths = torch.tensor([[1, 2], [3, 1]]), torch.tensor([6, 6])

    def ctc(z):
        return F.ctc_loss(z.log_softmax(-1).transpose(0, 1), labels, lengths, lengths // 3)

    case = zoo.Case([layer], lambda: layer(x), ctc, named_outputs=True)
    assert train(case)[0].last_step.path == "cached"
    assert_refused(case, "no second derivative", [FullBatchNewtonCG])


def test_unknown_loss_without_outputs():
    case = zoo.mlp(loss=lambda z: (z - 1).abs().mean())
    assert_refused(case, r"return \(loss, outputs\)", [SOLVING])
    optimizer, warned = train(case, cg_max_iter=None)
    assert (optimizer.last_step.cg_iterations, warned) == (0, [])
