"""What only the cached path does: finding each token's owner."""

import functools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from newtoncg.optim.solve.cached.owners import Ownership
from newtoncg.optim.solve.gauss_newton import Lineariser
from tests.optim import dense, zoo
from tests.optim.solve.reference import check

pytestmark = pytest.mark.usefixtures("float64")


@pytest.mark.parametrize("move", ["index", "index_select", "gather", "loop"])
def test_a_model_that_starts_reordering_its_batch_is_followed(move):
    layer, order = nn.Linear(zoo.WIDTH, zoo.WIDTH), torch.arange(zoo.BATCH)
    pick = {
        "index": lambda h: h[order],
        "index_select": lambda h: h.index_select(0, order),
        "gather": lambda h: h.gather(0, order[:, None].expand_as(h)),
        "loop": lambda h: torch.stack([h[i] for i in order.tolist()]),
    }[move]
    case = zoo.encoder(layer, lambda x, *_: pick(layer(x).tanh().mean(1)))
    lineariser = Lineariser()
    for _ in range(3):  # the first batch happens to be in order
        check(case, "cached", lineariser=lineariser)
        order = torch.randperm(zoo.BATCH)


@pytest.mark.parametrize("pool", ["split", "matrix"])
def test_texts_laid_end_to_end_keep_their_owners(pool):
    layer, x, lineariser = nn.Linear(2, zoo.CLASSES), torch.randn(15, 2), Lineariser()
    for lengths in ([3] * 5, [1, 2, 3, 4, 5]):
        segments = torch.eye(5).repeat_interleave(torch.tensor(lengths), 1)

        def outputs(lengths=lengths, segments=segments):
            if pool == "matrix":
                return segments @ layer(x).tanh()
            return torch.stack([text.sum(0) for text in layer(x).tanh().split(lengths)])

        check(zoo.Case([layer], outputs), "cached", lineariser=lineariser)


@pytest.mark.parametrize("name", ["time_first-tanh", "fused_attention"])
def test_ordinary_models_measure_their_owners_only_once(name, monkeypatch):
    case, lineariser = zoo.make(name), Lineariser()
    check(case, "cached", lineariser=lineariser)
    monkeypatch.delattr(Ownership, "measure")
    check(case, "cached", lineariser=lineariser)


@settings(max_examples=15, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([1, 2, 3, 4, 70]), st.integers(1, 9)), max_size=4))
def test_batches_of_changing_shape_keep_their_owners(shapes):
    torch.manual_seed(0)
    first, second = nn.Linear(2, 3).double(), nn.Linear(3, 2).double()
    lineariser = Lineariser()
    for batch, time in shapes:
        x, labels = torch.randn(batch, time, 2).double(), torch.randint(2, (batch,))
        case = zoo.Case(
            [first, second],
            lambda x=x: second(first(x).transpose(0, 1).tanh()).mean(0),
            lambda z, labels=labels: F.cross_entropy(z, labels),
            terms=batch,
        )
        check(case, "cached", lineariser=lineariser)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_vanished_gradients_are_not_mistaken_for_coupling(dtype):
    cell, x = nn.RNNCell(2, 3).to(dtype), torch.randn(60, zoo.BATCH, 2, dtype=dtype)
    cell.weight_hh.data *= 0.1
    case = zoo.Case([cell], lambda: functools.reduce(lambda h, step: cell(step, h), x, None))
    system = dense.linearise(case.params, [case.closure], "cached")
    dense.assert_close(system.gradient, dense.flat_grad(case.closure(), case.params), 1e-5)


@pytest.mark.parametrize("coupled", [False, True])
def test_a_long_batch_is_checked_to_its_last_token(coupled):
    first, second = nn.Linear(1, 4), nn.Linear(4, zoo.CLASSES)
    x = torch.randn(zoo.BATCH, 4000, 1)

    def outputs():
        states = first(x).tanh()
        return second(states.mean(1) + coupled * states[-1, -1])

    case = zoo.Case([first, second], outputs)
    if coupled:
        with pytest.raises(RuntimeError, match="mixes the examples"):
            check(case, "cached")
    else:
        check(case, "cached")
