import pytest
import torch

from newtoncg.models.word_network import Shape, WordNetwork


@pytest.mark.parametrize("model", ["mlp", "attention", "rnn", "lstm", "gru", "transformer"])
def test_a_word_sees_both_neighbours_and_no_padding(model):
    torch.manual_seed(0)
    shape = Shape(
        model=model, max_length=8, width=8, layers=1, activation="tanh", positions="learned"
    )
    network = WordNetwork(shape, torch.randn(9, 4), 3).eval()
    words, mask = torch.randint(5, (2, 6, 3)), torch.arange(6) < torch.tensor([[6], [3]])
    alone = network(words[1:, :3], mask[1:, :3])
    torch.testing.assert_close(network(words, mask)[1:, :3], alone)
    for neighbour in 0, 2:
        changed = words[1:, :3].clone()
        changed[0, neighbour, 0] = 8
        assert not torch.allclose(network(changed, mask[1:, :3])[0, 1], alone[0, 1])
