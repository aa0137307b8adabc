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

from newtoncg import ClassicNewtonCG, FullBatchNewtonCG, NewtonCG
from newtoncg.optim.curvature.gradient import Gradient
from newtoncg.optim.curvature.tracing.runner import Runner
from newtoncg.optim.ranks import Ranks
from tests.optim import dense, zoo

UNSOLVED = partial(NewtonCG, cg_max_iter=0)
ALL = [NewtonCG, UNSOLVED, FullBatchNewtonCG, ClassicNewtonCG]


def stored(optimizer):
    state = optimizer.state_dict()
    return state["state"], state["run"]


@pytest.mark.usefixtures("float64")
def test_the_first_solve_follows_the_formula():
    case = zoo.mlp()
    start = parameters_to_vector(case.params).detach()
    loss, matrix = case.closure(), dense.projected_gauss_newton(case)
    gradient = F.normalize(dense.flat_grad(loss, case.params), dim=0)
    sizing = dense.projected_gauss_newton(case, sizing=True)
    optimizer = NewtonCG(case.params, 0.5, cg_max_iter=30, weight_decay=4)
    assert optimizer.step(case.closure) == loss

    metric = dense_metric(optimizer, case.params)
    direction = torch.linalg.solve(metric + matrix / optimizer.last_step.damping, gradient)
    size = 0.5 * (2 * 0.004 * loss / (direction @ sizing @ direction)).sqrt()
    sizes = [param.numel() for param in case.params]
    for param, old, block in zip(
        case.params, start.split(sizes), direction.split(sizes), strict=True
    ):
        decayed = old * (1 - 0.001 * 0.5 * 4)
        largest = 0.5 / 10 * max(decayed.norm(), 0.05 * len(old) ** 0.5)
        moved = param.flatten() - decayed
        dense.assert_close(moved, -min(size, largest / block.norm()) * block, 1e-5)
    assert optimizer.last_step.step_size == pytest.approx(size.item(), rel=1e-5)


def dense_metric(optimizer, params):
    """M, from the second moments and the bases that they stand in."""
    blocks, floor = [], 1e-5 / sum(param.numel() for param in params) ** 0.5
    for param in params:
        state, rows = optimizer.state[param], len(param)
        left = state.get("left_basis", torch.eye(rows)).contiguous()
        right = state.get("right_basis", torch.eye(param.numel() // rows)).contiguous()
        roots = (state["second_moment"] / (1 - 0.97 ** state["step"])).sqrt() + floor
        basis = torch.kron(left, right)
        blocks.append(basis * roots.flatten() @ basis.T)
    return torch.block_diag(*blocks)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("change", ["path", "loss scale"])
def test_steps_do_not_depend_on(change):
    first, second = zoo.make("packed-gru"), zoo.make("packed-gru")
    plain = NewtonCG(first.params)
    other = NewtonCG(second.params, path="autodiff" if change == "path" else "auto")
    for _ in range(8):
        plain.step(first.closure)
        other.step(lambda: second.closure() * (1 if change == "path" else 1000))
    dense.assert_close(*(parameters_to_vector(case.params) for case in (first, second)), 1e-7)


@pytest.mark.usefixtures("float64")
def test_the_second_solve_damps_the_first_direction_too():
    case = zoo.mlp()
    optimizer = NewtonCG(case.params, cg_max_iter=60)

    def step():
        gradient = dense.flat_grad(case.closure(), case.params)
        matrix = dense.projected_gauss_newton(case)
        optimizer.step(case.closure)
        direction = parameters_to_vector(optimizer.state[p]["direction"] for p in case.params)
        return gradient, matrix, direction

    earlier, _, first = step()
    gradient, matrix, second = step()
    metric, fresh = dense_metric(optimizer, case.params), 0.2 / (1 - 0.8**2)
    right = (1 - fresh) * metric @ first + fresh * gradient / earlier.norm()
    expected = torch.linalg.solve(metric + matrix / optimizer.last_step.damping, right)
    dense.assert_close(second, expected, 1e-6)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("name", ["time_first-lstm", "token_loss-time_first", "stock_loss-mse"])
@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_the_curvature_that_sizes_a_step_matches_its_dense_matrix(name, path):
    case = zoo.make(name)
    system = dense.linearise(case.params, [case.closure], path)
    vector = torch.randn(system.space.size)
    wide = dense.widen(system.space, vector)
    matrix = dense.projected_gauss_newton(case, sizing=True, likelihood="mse" not in name)
    dense.assert_close(system.curvature(vector), wide @ matrix @ wide)


def test_one_wild_example_does_not_stall_a_solve():
    model, x = nn.Linear(4, 1), torch.randn(32, 4)
    optimizer = NewtonCG(model.parameters(), lr=0.02)
    curvatures = []
    for scale in (1, 1, 1, 1e4):
        x[0] *= scale
        optimizer.step(lambda: F.binary_cross_entropy_with_logits(model(x), x[:, :1].gt(0).float()))
        curvatures.append(stored(optimizer)[1]["sensitivity"]["solved"] ** 2)
    assert curvatures[-1] < 1.5 * curvatures[-2]


def reader(tokens, features=700, recurrent=True, **options):
    """An optimizer, and a closure for texts of `tokens` or of another length."""
    width = 32 if features > 5 else 4
    layer = nn.RNN(features, width, batch_first=True) if recurrent else nn.Linear(features, width)
    head = nn.Linear(width, 8)

    def closure(length=tokens):
        inputs = torch.randn(8, length, features) + 3 * torch.rand(8, 1, features) ** 4
        states = layer(inputs * torch.logspace(-2, 0, 8)[:, None, None])
        return F.cross_entropy(head((states[0] if recurrent else states).mean(1)), torch.arange(8))

    return NewtonCG([*layer.parameters(), *head.parameters()], **options), closure


@pytest.mark.parametrize(
    ("tokens", "options", "iterations"),
    [
        (10, {}, 0),
        (10, {"features": 5}, 3),
        (10, {"cg_max_iter": 2}, 2),
        (100, {}, 6),
        (100, {"recurrent": False}, 0),
        (100, {"path": "autodiff"}, 0),
        (100, {"cache_megabytes": 0}, 0),
        (100, {"cg_max_iter": 0}, 0),
    ],
)
def test_the_solve_runs_where_it_pays(tokens, options, iterations):
    optimizer, closure = reader(tokens, **options)
    taken = []
    for _ in range(5):
        optimizer.step(closure)
        taken.append(optimizer.last_step.cg_iterations)
    assert max(taken) == iterations  # a solve may converge early


def test_the_solve_follows_a_lasting_change_of_length_but_not_one_batch():
    optimizer, closure = reader(100, features=2100)  # too large to count as tiny

    def solves(length, steps):
        for _ in range(steps):
            optimizer.step(lambda: closure(length))
        return bool(optimizer.last_step.cg_iterations)

    outcomes = [solves(100, 2), solves(5, 1), solves(5, 12), solves(100, 12)]
    assert outcomes == [True, True, False, True]


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("name", ["packed-gru", "time_first-tanh", "embedding_bag-sparse"])
@pytest.mark.parametrize("stock", [False, True])
def test_a_step_without_curvature_has_autograds_gradient(name, stock):
    case = zoo.make(name)
    runner = Runner(case.params, [case.closure, case.closure])
    with torch.no_grad():
        found = Gradient(runner, Ranks(None, runner.device), stock)
    expected = dense.flat_grad(case.closure(), case.params)
    dense.assert_close(dense.widen(found.space, found.gradient), expected)


@pytest.mark.parametrize("scheduled", [False, True])
def test_steps_shorten_by_themselves_only_without_a_scheduler(scheduled):
    model, x, y = nn.Linear(4, 1), torch.randn(16, 4), torch.randn(16, 1)
    optimizer, sizes = NewtonCG(model.parameters(), cg_max_iter=0), []
    for step in range(100):
        optimizer.param_groups[0]["lr"] = 1 - 1e-9 * step * scheduled
        optimizer.step(lambda: F.mse_loss(model(x), y))
        sizes.append(optimizer.last_step.step_size)
    expected = 1 if scheduled else (190 / 199) ** 0.5  # no probe falls between these two steps
    assert sizes[99] / sizes[90] == pytest.approx(expected)


def test_an_easy_first_batch_does_not_hold_later_steps_back():
    model, x = nn.Linear(4, 1), torch.randn(32, 4)
    optimizer, nearly = NewtonCG(model.parameters()), model(x).detach() + 1e-4
    optimizer.step(lambda: F.mse_loss(model(x), nearly))
    losses = [optimizer.step(lambda: F.mse_loss(model(x), x[:, :1])) for _ in range(80)]
    assert losses[-1] < 0.1 * losses[0]


def test_an_unfrozen_layer_is_measured_before_it_moves():
    body, head, x = nn.Linear(8, 8).requires_grad_(False), nn.Linear(8, 2), torch.randn(64, 8)
    body.weight /= 1000  # so its least change is a large one in the outputs
    optimizer = NewtonCG([*body.parameters(), *head.parameters()], cg_max_iter=0)

    def step():
        return optimizer.step(lambda: F.cross_entropy(head(body(1000 * x)), x[:, 0].gt(0).long()))

    before = [step() for _ in range(25)][-1]
    body.requires_grad_()
    assert max(step() for _ in range(10)) < 1.1 * before


def test_a_table_learns_alike_at_any_scale():
    def learned(scale):
        torch.manual_seed(0)
        table, head = nn.Embedding(30, 8), nn.Linear(8, 3)
        table.weight.data *= scale
        optimizer, ids = NewtonCG([table.weight], cg_max_iter=0), torch.arange(30)
        for _ in range(5):
            optimizer.step(lambda: F.cross_entropy(head(table(ids) / scale), ids % 3))
        return table.weight / scale

    dense.assert_close(learned(0.1), learned(10), 1e-4)


def test_an_absurd_rate_diverges_without_an_error():
    case = zoo.mlp()
    optimizer = NewtonCG(case.params, lr=1e30)
    for _ in range(4):
        optimizer.step(case.closure)
    assert parameters_to_vector(case.params).abs().max() > 1e20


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
def test_rows_that_were_not_read_only_decay_and_only_in_a_dense_table(sparse):
    table = nn.Embedding(10, 2, sparse=sparse)
    before, ids = table.weight.detach().clone(), torch.tensor([1, 3, 3])
    optimizer = NewtonCG(table.parameters(), weight_decay=100)
    optimizer.step(lambda: F.cross_entropy(table(ids), ids % 2))
    torch.testing.assert_close(table.weight[4:], before[4:] * (1 if sparse else 0.9))
    assert not torch.allclose(table.weight[1], before[1] * 0.9)


@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_a_step_makes_no_tensor_the_size_of_a_sparse_table(path):
    table, ids = nn.Embedding(50_000, 4, sparse=True), torch.randint(50_000, (8, 5))
    optimizer = NewtonCG(table.parameters(), weight_decay=0.1, path=path)

    def closure():
        return F.cross_entropy(table(ids).mean(1), ids[:, 0] % 4)

    optimizer.step(closure)
    with torch.profiler.profile(profile_memory=True) as profile:
        optimizer.step(closure)
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < 50_000


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("fault", ["nan", "inf", "gradient", "all ignored"])
def test_a_step_that_is_not_finite_changes_nothing(kind, fault):
    case = zoo.make("batch_norm" if fault == "nan" else "time_first-tanh")
    minibatch = kind in (NewtonCG, UNSOLVED)
    optimizer = kind(case.params, **{"path": "autodiff"} if minibatch and fault == "nan" else {})
    for _ in range(8 if kind is UNSOLVED else 1):  # the ninth step takes no probe
        optimizer.step(case.closure)
    before = copy.deepcopy([case.model.state_dict(), *stored(optimizer)])
    labels = torch.zeros(zoo.BATCH, dtype=torch.long)
    faults = {
        "nan": lambda: case.loss(case.outputs() * torch.nan),
        "inf": lambda: case.closure() + torch.inf,
        "gradient": lambda: case.loss((case.outputs() * 0).sqrt()),
        "all ignored": lambda: F.cross_entropy(case.outputs(), labels, ignore_index=0),
    }
    optimizer.step(faults[fault])
    assert (optimizer.last_step.skipped, optimizer.last_step.exit_reason) == (True, "non_finite")
    after = [case.model.state_dict(), *stored(optimizer)]
    torch.testing.assert_close(after, before, rtol=0, atol=0)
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
        (UNSOLVED, "transformer_encoder", torch.float32),
        (UNSOLVED, "embedding_bag-sparse", torch.bfloat16),
        (NewtonCG, "token_loss-time_first", torch.float32),
        (NewtonCG, "embedding_bag-sparse", torch.float32),
        (NewtonCG, "batch_norm", torch.float32),
        (NewtonCG, "dropout_and_in_place", torch.bfloat16),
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
    torch.testing.assert_close(stored(other), stored(optimizer), rtol=0, atol=0)


@pytest.mark.parametrize("blind_spot", ["large targets", "unrecognised term"])
def test_steps_stay_bounded_where_curvature_sets_no_limit(blind_spot):
    net, side = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 2)), nn.Linear(4, 1)
    optimizer = NewtonCG([*net.parameters(), *side.parameters()])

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
    with pytest.raises(ValueError, match="upgrade newtoncg"):
        optimizer.load_state_dict({**optimizer.state_dict(), "version": 4})


@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_no_tensor_outlives_its_step(path):
    case = zoo.make("stacked_bidirectional-lstm")
    optimizer = NewtonCG(case.params, path=path)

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
        (lambda c: NewtonCG(c.params).step(), "needs a closure"),
        (lambda c: NewtonCG(c.params).step(c.closure()), "needs a closure"),
        (lambda c: NewtonCG(c.params).step([]), "at least one"),
        (lambda c: NewtonCG(c.params).step(lambda: c.closure().item()), "as a tensor"),
        (lambda c: NewtonCG(c.params).step(lambda: c.closure().detach()), "does not depend"),
        (lambda c: NewtonCG(c.params).step(c.outputs), "return its mean"),
        (lambda c: NewtonCG(c.params, cg_max_iter=3).step(lambda: c.closure() - 9), "negative"),
        (lambda c: NewtonCG(c.params).step(lambda: (c.closure(), c.outputs())), "very tensor"),
        (lambda c: NewtonCG(zoo.mlp().params).step(c.closure), "optimizer's parameters"),
        (lambda c: NewtonCG(c.params, lr=-1), "lr must be"),
        (lambda c: NewtonCG(c.params, cg_max_iter=2.5), "whole number"),
        (lambda c: NewtonCG(c.params, path="fast"), "path must be"),
        (lambda c: NewtonCG([{"params": c.params, "cg_max_iter": 1}]), "cannot vary"),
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
@pytest.mark.parametrize("name", ["time_first-lstm", "fused_attention", "embedding_bag-sparse"])
@pytest.mark.parametrize("path", ["cached", "autodiff"])
def test_cuda_products_match_the_dense_matrix(name, path):
    with torch.device("cuda"):
        case = zoo.make(name)
        expected = dense.flat_grad(case.closure(), case.params), dense.projected_gauss_newton(case)
        dense.assert_operator_is(dense.linearise(case.params, [case.closure], path), *expected)
