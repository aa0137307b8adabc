import pytest
import torch
import torch.nn.functional as F

from newtoncg.experiments.study.models import Attention, Recurrent

IDS = torch.tensor([[3, 1, 4, 1], [5, 2, 0, 0]])
MASK = IDS > 0


def build(kind):
    torch.manual_seed(0)
    return kind(torch.randn(6, 5), 4).double().eval()


def texts(model):
    return [model.embedding(ids[real]) for ids, real in zip(IDS, MASK, strict=True)]


def test_the_rnn_is_two_tanh_recurrences_under_binary_cross_entropy():
    model, targets = build(Recurrent), torch.tensor([1, 0])

    def read(rnn, vectors):
        state = torch.zeros(4).double()
        for vector in vectors:
            state = torch.tanh(rnn.weight_ih_l0 @ vector + rnn.weight_hh_l0 @ state)
        return state

    right, left = model.encoder.rightward, model.encoder.leftward
    states = [torch.cat([read(right, text), read(left, text.flip(0))]) for text in texts(model)]
    unit = model.output(torch.stack(states)).sigmoid()[:, 0]
    expected = F.binary_cross_entropy(unit, targets.double())
    torch.testing.assert_close(F.cross_entropy(model(IDS, MASK), targets), expected)


def test_attention_is_one_head_averaged_over_real_positions():
    model = build(Attention)
    for text, logits in zip(texts(model), model(IDS, MASK), strict=True):
        query, key, value = (text @ part.T for part in model.query_key_value.weight.chunk(3))
        states = (query @ key.T / 2).softmax(1) @ value
        torch.testing.assert_close(logits, model.output(states.mean(0)))


@pytest.mark.parametrize(("kind", "tensors"), [(Recurrent, 8), (Attention, 3)])
def test_neither_the_vectors_nor_a_second_bias_is_trained(kind, tensors):
    assert sum(weight.requires_grad for weight in build(kind).parameters()) == tensors
