"""The GPT's cache, against its plain forward pass."""

import pytest
import torch

from newtoncg.models.gpt import GPT, Shape


@pytest.mark.parametrize("parts", [[1] * 9, [4, 1, 4], [8, 1]])
def test_reading_in_parts_with_a_cache_gives_the_logits_of_one_pass(parts):
    torch.manual_seed(0)
    network, ids = GPT(Shape(width=16, layers=2, max_length=9), 20), torch.randint(20, (3, 9))
    for weight in network.parameters():
        weight.detach().normal_(std=0.4)
    past = {}
    cached = torch.cat([network(part, past) for part in ids.split(parts, 1)], 1)
    torch.testing.assert_close(cached, network(ids))  # So no logit depends on a later token.
    assert network.trunk(ids).shape == (3, 9, 16)
