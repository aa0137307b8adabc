import math

import numpy as np
import pytest
import torch
from torch import nn

from newtoncg.data.text.batches import pad
from newtoncg.models.network import Architecture, Network
from newtoncg.models.positions import SinusoidalPositions

CPU = torch.device("cpu")
ROWS = [np.array(row) for row in ([3, 1, 4, 1, 5, 9], [2], [6, 5, 3])]
VARIANTS = [
    *({"model": m, "pooling": p} for m in ("rnn", "lstm", "gru") for p in ("last", "attention")),
    *(
        {"model": m, "positions": p}
        for m in ("mlp", "transformer")
        for p in ("sinusoidal", "learned")
    ),
    {"model": "attention"},
]


def network(inputs=5, **changes):
    torch.manual_seed(0)
    shape = {"max_length": 6, "width": 8, "layers": 2, "activation": "gelu"}
    shape |= {"positions": "sinusoidal", "pooling": "last"} | changes
    return Network(Architecture(**shape), torch.randn(10, inputs), outputs=3).double()


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: "-".join(variant.values()))
@pytest.mark.parametrize("training", [True, False])
def test_padding_never_changes_a_prediction(variant, training):
    model = network(**variant).train(training)
    ids, mask = pad(ROWS, CPU)
    with torch.set_grad_enabled(training):
        alone = torch.cat([model(*pad([row], CPU)) for row in ROWS])
        torch.testing.assert_close(model(ids.masked_fill(~mask, 7), mask), alone)


@pytest.mark.parametrize(("name", "cell"), [("rnn", nn.RNN), ("lstm", nn.LSTM), ("gru", nn.GRU)])
@pytest.mark.parametrize("pooling", ["last", "attention"])
def test_two_one_way_modules_equal_the_stock_bidirectional_one(name, cell, pooling):
    model = network(model=name, pooling=pooling)
    encoder, stock = model.encoder, cell(5, 8, bidirectional=True, batch_first=True).double()
    leftward = {f"{key}_reverse": value for key, value in encoder.leftward.state_dict().items()}
    stock.load_state_dict(encoder.rightward.state_dict() | leftward)

    for row, features in zip(ROWS, encoder(model.embedding, *pad(ROWS, CPU)), strict=True):
        ids, mask = pad([row], CPU)
        states, _ = stock(model.embedding(ids))
        finals = torch.cat([states[0, -1, :8], states[0, 0, 8:]])
        expected = finals if pooling == "last" else encoder.pool(states, mask)[0]
        torch.testing.assert_close(features, expected)


def test_attention_equals_the_stock_layer_without_its_output_projection():
    model = network(inputs=8, model="attention")
    encoder, stock = model.encoder, nn.MultiheadAttention(8, 4, batch_first=True).double()
    stock.in_proj_weight, stock.in_proj_bias = encoder.query_key_value.parameters()
    nn.init.eye_(stock.out_proj.weight)
    ids, mask = pad(ROWS[:1], CPU)
    states = model.embedding(ids)
    expected = stock(states, states, states)[0].mean(1)
    torch.testing.assert_close(encoder(model.embedding, ids, mask), expected)


@pytest.mark.parametrize("name", ["mlp", "transformer"])
@pytest.mark.parametrize("positions", ["sinusoidal", "learned"])
def test_positions_make_word_order_matter(name, positions):
    logits = network(model=name, positions=positions)(*pad([ROWS[0], ROWS[0][::-1].copy()], CPU))
    assert not torch.allclose(logits[0], logits[1])


def test_sinusoids_follow_the_formula_at_an_odd_width():
    angle = 3 / 10_000 ** (2 / 5)
    expected = [math.sin(3), math.cos(3), math.sin(angle), math.cos(angle), math.sin(angle**2 / 3)]
    assert SinusoidalPositions()(torch.zeros(1, 4, 5))[0, 3].tolist() == pytest.approx(expected)
