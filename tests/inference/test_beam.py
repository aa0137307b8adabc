"""Beam search against plain searches that use no cache and no batch."""

from itertools import product

import pytest
import torch

from newtoncg.data.text.subwords import END
from newtoncg.inference.beam import beam_search
from tests.pairs import ARCHITECTURES, TOKENS, random_network

SOURCES = [[3, 1, 2, 2, 1], [2], [1, 3, 3], [3, 2]]
LIMITS = [6, 9, 1, 4]


def search(network, sources, limits, beam):
    ids = torch.tensor([source + [0] * (5 - len(source)) for source in sources])
    return beam_search(network, ids, ids > 0, torch.tensor(limits), beam)


def log_probabilities(network, source, written):
    source = torch.tensor([source])
    return network(source, source > 0, torch.tensor([[END, *written]]))[0].log_softmax(1)


def greedy(network, source, limit):
    written = []
    while len(written) < limit:
        ranked = log_probabilities(network, source, written)[-1].argsort(descending=True).tolist()
        token = next(token for token in ranked if written or token != END)
        if token == END:
            break
        written.append(token)
    return written


def best_of_all(network, source):
    everything = map(list, product([1, 2], repeat=3))
    return max(everything, key=lambda w: log_probabilities(network, source, w)[range(3), w].sum())


@pytest.mark.parametrize(("model", "attention"), ARCHITECTURES)
def test_a_beam_of_one_equals_greedy_decoding(model, attention):
    network = random_network(model, attention)
    for _ in range(3):  # From never ending to ending at once.
        expected = [greedy(network, *case) for case in zip(SOURCES, LIMITS, strict=True)]
        assert search(network, SOURCES, LIMITS, beam=1) == expected
        network.bias[END] += 1


@pytest.mark.parametrize(("model", "attention"), ARCHITECTURES)
def test_a_sentence_is_translated_alike_alone_and_in_a_batch(model, attention):
    network = random_network(model, attention)
    network.bias[END] += 1
    cases = zip(SOURCES, LIMITS, strict=True)
    alone = [search(network, [source], [limit], beam=3)[0] for source, limit in cases]
    assert search(network, SOURCES, LIMITS, beam=3) == alone


def test_a_full_beam_finds_the_best_of_all_sequences_where_greedy_decoding_fails():
    """Only two words can be written, so a beam of 7 drops no hypothesis before the last step."""
    greedy_failures = 0
    for seed in range(3):
        network = random_network(seed=seed)
        network.bias[[END, *range(3, TOKENS)]] = -50
        best = [best_of_all(network, source) for source in SOURCES]
        assert search(network, SOURCES, [3] * 4, beam=TOKENS) == best
        greedy_failures += search(network, SOURCES, [3] * 4, beam=1) != best
    assert greedy_failures
