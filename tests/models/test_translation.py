import pytest
import torch

from tests.pairs import ARCHITECTURES, TOKENS, random_network

pytestmark = pytest.mark.parametrize(("model", "attention"), ARCHITECTURES)


@pytest.fixture
def network(model, attention):
    return random_network(model, attention)


@pytest.fixture
def batch():
    generator = torch.Generator().manual_seed(0)
    source, target = torch.randint(1, TOKENS, (2, 3, 6), generator=generator)
    return source, torch.arange(6) < torch.tensor([[6], [3], [1]]), target


@pytest.mark.parametrize("piece", [1, 4])
def test_cached_decoding_equals_uncached(network, batch, piece):
    source, mask, target = batch
    state, pieces = network.encode(source, mask), []
    for tokens in target.split(piece, 1):
        logits, state = network.decode(tokens, state)
        pieces.append(logits)
    torch.testing.assert_close(torch.cat(pieces, 1), network(*batch))


def test_no_position_sees_a_later_target_token(network, batch):
    source, mask, target = batch
    before = network(*batch)
    for position in range(target.shape[1]):
        changed = target.clone()
        changed[:, position] = 0
        moved = (network(source, mask, changed) != before).any(2)
        assert not moved[:, :position].any()
        assert moved[:, position:].all()


def test_every_source_token_counts_and_padding_does_not(network, batch):
    source, mask, target = batch
    before = network(*batch)
    torch.testing.assert_close(network(source[1:2, :3], mask[1:2, :3], target[1:2]), before[1:2])
    for position in range(source.shape[1]):
        changed = source.clone()
        changed[:, position] = 0
        moved = (network(changed, mask, target) != before).flatten(1).any(1)
        assert torch.equal(moved, mask[:, position])
