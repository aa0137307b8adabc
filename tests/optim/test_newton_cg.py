import copy
import dataclasses
import gc
import io
import subprocess
import sys
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parameters_to_vector
from torch.utils._pytree import tree_leaves

from newtoncg import ClassicNewtonCG, FullBatchNewtonCG, NewtonCG
from newtoncg.optim.step.entries import MOMENTS
from tests.optim import dense, zoo

SOLVING = partial(NewtonCG, cg_max_iter=3)
ALL = [NewtonCG, SOLVING, FullBatchNewtonCG, ClassicNewtonCG]


def tensors_of(optimizer):
    return filter(torch.is_tensor, tree_leaves(optimizer.state_dict()))


def stored(optimizer):
    state = optimizer.state_dict()
    return state["state"], state["param_groups"][0]["run"]


def test_an_easy_first_batch_does_not_hold_later_steps_back():
    model, x = nn.Linear(4, 1), torch.randn(32, 4)
    optimizer, nearly = NewtonCG(model.parameters()), model(x).detach() + 1e-4
    optimizer.step(lambda: F.mse_loss(model(x), nearly))
    losses = [optimizer.step(lambda: F.mse_loss(model(x), x[:, :1])) for _ in range(80)]
    assert losses[-1] < 0.1 * losses[0]


def test_an_absurd_rate_diverges_without_an_error():
    case = zoo.mlp()
    optimizer = NewtonCG(case.params, lr=1e30)
    for _ in range(4):
        optimizer.step(case.closure)
    assert not parameters_to_vector(case.params).abs().max() < 1e20


def test_fits_a_planted_regression():
    x, planted, model = (
        torch.randn(512, 6) * torch.logspace(-1, 1, 6),
        torch.randn(6),
        nn.Linear(6, 1),
    )
    optimizer = NewtonCG(model.parameters())
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, 400)
    for rows in torch.randint(512, (400, 32)):
        optimizer.step(lambda rows=rows: F.mse_loss(model(x[rows])[:, 0], x[rows] @ planted))
        scheduler.step()
    dense.assert_close(model.weight[0], planted, 1e-2)


@pytest.mark.parametrize("sparse", [False, True])
def test_rows_that_were_not_read_only_decay_and_only_in_a_dense_embedding(sparse):
    table = nn.Embedding(10, 2, sparse=sparse)
    before, ids = table.weight.detach().clone(), torch.tensor([1, 3, 3])
    optimizer = NewtonCG(table, weight_decay=100)
    optimizer.step(lambda: F.cross_entropy(table(ids), ids % 2))
    torch.testing.assert_close(table.weight[4:], before[4:] * (1 if sparse else 0.9))
    assert not torch.allclose(table.weight[1], before[1] * 0.9)


@pytest.mark.parametrize(
    "options", [{}, {"cg_max_iter": 3}, {"cg_max_iter": 3, "path": "autodiff"}]
)
def test_a_step_makes_no_tensor_the_size_of_a_sparse_embedding(options):
    table, ids = nn.Embedding(50_000, 4, sparse=True), torch.randint(50_000, (8, 5))
    optimizer = NewtonCG(table.parameters(), weight_decay=0.1, **options)

    def closure():
        return F.cross_entropy(table(ids).mean(1), ids[:, 0] % 4)

    optimizer.step(closure)
    with torch.profiler.profile(profile_memory=True) as profile:
        optimizer.step(closure)
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < 50_000


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("fault", ["nan", "inf", "gradient", "all ignored"])
def test_a_step_that_is_not_finite_changes_nothing(kind, fault):
    case = zoo.make("batch_norm" if fault == "nan" and kind is not NewtonCG else "time_first-tanh")
    optimizer = kind(case.params, **{"path": "autodiff"} if kind is SOLVING else {})

    def learnt():
        moments = [s[name] for s in optimizer.state.values() for name in MOMENTS]
        return copy.deepcopy([case.model.state_dict(), moments])

    for _ in range(8 if kind is NewtonCG else 1):  # the ninth step refreshes no basis
        optimizer.step(case.closure)
    before = learnt()
    labels = torch.zeros(zoo.BATCH, dtype=torch.long)
    faults = {
        "nan": lambda: case.loss(case.outputs() * torch.nan),
        "inf": lambda: case.closure() + torch.inf,
        "gradient": lambda: case.loss((case.outputs() * 0).sqrt()),
        "all ignored": lambda: F.cross_entropy(case.outputs(), labels, ignore_index=0),
    }
    optimizer.step(faults[fault])
    assert (optimizer.last_step.skipped, optimizer.last_step.exit_reason) == (True, "non_finite")
    torch.testing.assert_close(learnt(), before, rtol=0, atol=0)
    optimizer.step(case.closure)
    assert not optimizer.last_step.skipped


@pytest.mark.parametrize("kind", ALL)
def test_a_perfect_fit_stays_put(kind):
    model = nn.Linear(3, 1)
    x = torch.randn(4, 3)
    y, before = model(x).detach(), model.weight.detach().clone()
    optimizer = kind(model.parameters())
    for _ in range(12):
        optimizer.step(lambda: F.mse_loss(model(x), y))
    assert model.weight.equal(before)


@pytest.mark.filterwarnings("ignore:NewtonCG is using")
@pytest.mark.parametrize(
    ("kind", "name", "dtype"),
    [
        (NewtonCG, "transformer_encoder", torch.float32),
        (NewtonCG, "embedding_bag-sparse", torch.bfloat16),
        (SOLVING, "token_loss-time_first", torch.float32),
        (SOLVING, "embedding_bag-sparse", torch.float32),
        (SOLVING, "batch_norm", torch.float32),
        (SOLVING, "dropout_and_in_place", torch.bfloat16),
        (FullBatchNewtonCG, "stock_loss-mse", torch.float32),
        (ClassicNewtonCG, "stock_loss-mse", torch.float32),
    ],
)
def test_training_goes_on_bit_for_bit(kind, name, dtype):
    def run(stop):
        case = zoo.make(name)
        case.model.to(dtype)
        optimizer = kind(case.params)
        for step in range(23):
            if step == stop:
                torch.save(optimizer.state_dict(), file := io.BytesIO())
                optimizer = kind(case.params)
                optimizer.load_state_dict(
                    torch.load(io.BytesIO(file.getvalue()), weights_only=True)
                )
            optimizer.step(case.closure)
        return parameters_to_vector(case.params)

    assert run(stop=12).equal(run(stop=None))


def test_a_deep_copy_trains_like_the_original():
    model, x, y = nn.Linear(3, 2), torch.randn(6, 3), torch.arange(6) % 2
    optimizer = NewtonCG(model.parameters())
    optimizer.step(lambda: F.cross_entropy(model(x), y))
    twin, its_optimizer = copy.deepcopy((model, optimizer))
    optimizer.step(lambda: F.cross_entropy(model(x), y))
    its_optimizer.step(lambda: F.cross_entropy(twin(x), y))
    assert twin.weight.equal(model.weight)


@pytest.mark.parametrize("kind", ALL)
def test_a_state_loads_any_number_of_times(kind):
    case = zoo.mlp()
    optimizer, other = kind(case.params), kind(case.params)
    optimizer.step(case.closure)
    for _ in range(2):
        other.load_state_dict(optimizer.state_dict())
    assert repr(stored(other)) == repr(stored(optimizer))
    assert all(map(torch.equal, tensors_of(other), tensors_of(optimizer)))


@pytest.mark.parametrize("blind_spot", ["large targets", "unrecognised term"])
def test_steps_stay_bounded_where_curvature_sets_no_limit(blind_spot):
    net, side = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 2)), nn.Linear(4, 1)
    optimizer = SOLVING([*net.parameters(), *side.parameters()])

    def loss(x):
        if blind_spot == "large targets":
            return F.mse_loss(net(x), 1000 + x[:, :2])
        unrecognised = F.smooth_l1_loss(side(x), x[:, :1])
        return F.cross_entropy(net(x), x[:, 0].gt(0).long()) + unrecognised

    losses = [optimizer.step(lambda: loss(torch.randn(32, 4))).item() for _ in range(200)]
    assert max(losses[150:]) < losses[0] / 4


def test_foreign_and_newer_states_are_refused():
    params = zoo.mlp().params
    optimizer = NewtonCG(params)
    for other in (torch.optim.Adam, ClassicNewtonCG):
        with pytest.raises(ValueError, match="another optimizer"):
            optimizer.load_state_dict(other(params).state_dict())
    wider = zoo.mlp(outputs=4)
    (trained := NewtonCG(wider.params)).step(wider.closure)
    with pytest.raises(ValueError, match="other shapes"):
        optimizer.load_state_dict(trained.state_dict())
    newer = copy.deepcopy(optimizer.state_dict())
    newer["param_groups"][0]["run"]["version"] += 1
    with pytest.raises(ValueError, match="upgrade newtoncg"):
        optimizer.load_state_dict(newer)


@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_no_tensor_outlives_its_step(path):
    case = zoo.make("stacked_bidirectional-tanh")
    optimizer = SOLVING(case.params, path=path)

    def tensors_after(steps):
        for _ in range(steps):
            optimizer.step(case.closure)
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    tensors_after(11)
    gc.collect()
    gc.disable()  # a cycle would hold a batch's activations until the next collection
    try:
        assert tensors_after(0) == tensors_after(5)
    finally:
        gc.enable()


@pytest.mark.parametrize("kind", ALL)
def test_the_step_contract(kind):
    case = zoo.mlp()
    optimizer, expected = kind(case.params), case.closure()
    for param in case.params:
        param.grad = torch.full_like(param, torch.nan)
    state = torch.get_rng_state()
    with torch.no_grad():
        loss = optimizer.step(case.closure)
    assert (loss, loss.requires_grad) == (expected, False)
    assert torch.get_rng_state().equal(state)
    assert all(param.grad.isnan().all() and param.isfinite().all() for param in case.params)
    with pytest.raises(dataclasses.FrozenInstanceError):
        optimizer.last_step.skipped = True


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda c: ClassicNewtonCG(c.params).step(), "needs a closure"),
        (lambda c: NewtonCG(c.params).step(c.closure()), "needs a closure"),
        (lambda c: NewtonCG(c.params).step([]), "at least one"),
        (lambda c: NewtonCG(c.params).step(lambda: c.closure().item()), "as a tensor"),
        (lambda c: NewtonCG(c.params).step(lambda: c.closure().detach()), "does not depend"),
        (lambda c: NewtonCG(c.params).step(c.outputs), "return its mean"),
        (lambda c: NewtonCG(c.params, cg_max_iter=3).step(lambda: c.closure() - 9), "negative"),
        (lambda c: SOLVING(c.params).step(lambda: (c.closure(), c.outputs())), "very tensor"),
        (lambda c: NewtonCG(zoo.mlp().params).step(c.closure), "optimizer's parameters"),
        (lambda c: NewtonCG(c.params, lr=-1), "lr must be"),
        (lambda c: NewtonCG(c.params, cg_max_iter=2.5), "whole number"),
        (lambda c: NewtonCG(c.params, path="fast"), "path must be"),
        (lambda c: NewtonCG([{"params": c.params, "cg_max_iter": 1}]), "cannot vary"),
        (lambda c: NewtonCG([{"params": c.params, "role": "bias"}]), "role must be one of"),
        (lambda c: NewtonCG([{"params": c.params, "pretrained": "no"}]), "True or False"),
        (lambda c: ClassicNewtonCG(c.params, descent_test="both"), "descent_test must be"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        misuse(zoo.mlp())


def test_the_optimizer_loads_nothing_but_pytorch():
    code = "from newtoncg import NewtonCG; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "tokenizers", "rich", "newtoncg.data"} & set(loaded)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("name", ["time_first-tanh", "fused_attention", "embedding_bag-sparse"])
@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_cuda_products_match_the_dense_matrix(name, path):
    with torch.device("cuda"):
        case = zoo.make(name)
        expected = dense.flat_grad(case.closure(), case.params), dense.projected_gauss_newton(case)
        dense.assert_operator_is(dense.linearise(case.params, [case.closure], path), *expected)
