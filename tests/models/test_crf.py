"""The CRF against a sum over every path, in float64."""

from itertools import combinations_with_replacement, pairwise, product

import numpy as np
import pytest
import torch
from torch.autograd.functional import hessian

from newtoncg.inference.chains import part_probabilities, viterbi
from newtoncg.models.crf import Chains, negative_log_likelihood

STATES = 3
LENGTHS = [[1], [3], [2, 4, 1, 2], [1, 1]]


def problem(lengths, barred):
    """With `barred`, state 2 may neither follow state 0 nor start the first sentence."""
    random = torch.Generator().manual_seed(len(lengths))
    scores = 2 * torch.randn(sum(lengths), STATES, generator=random, dtype=torch.float64)
    transitions = torch.randn(STATES, STATES, generator=random, dtype=torch.float64)
    if barred:
        scores[0, 2] = transitions[0, 2] = -torch.inf
    return scores, transitions, torch.randint(2, [sum(lengths)], generator=random)


def every_path(scores, transitions):
    paths = torch.tensor(list(product(range(STATES), repeat=len(scores))))
    totals = scores[torch.arange(len(scores)), paths].sum(1)
    return paths, totals + sum(transitions[a, b] for a, b in pairwise(paths.T))


def brute_loss(scores, transitions, states, lengths):
    loss = 0
    for own, wanted in zip(scores.split(lengths), states.split(lengths), strict=True):
        paths, totals = every_path(own, transitions)
        loss = loss + totals[totals.isfinite()].logsumexp(0) - totals[(paths == wanted).all(1)][0]
    return loss


@pytest.mark.parametrize("barred", [False, True])
@pytest.mark.parametrize("lengths", LENGTHS)
def test_the_loss_and_its_two_derivatives(lengths, barred):
    scores, transitions, states = problem(lengths, barred)
    point = torch.cat([scores, transitions]).requires_grad_()

    def ours(x):
        chains = Chains(torch.tensor(lengths))
        return negative_log_likelihood(x[:-STATES], x[-STATES:], states, chains)

    def theirs(x):
        return brute_loss(x[:-STATES], x[-STATES:], states, lengths)

    for measure in (
        lambda f: f(point),
        lambda f: torch.autograd.grad(f(point), point)[0],
        lambda f: hessian(f, point),
    ):
        torch.testing.assert_close(measure(ours), measure(theirs), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("barred", [False, True])
@pytest.mark.parametrize("lengths", LENGTHS)
def test_the_best_path_and_the_probability_of_each_part(lengths, barred):
    scores, transitions, _ = problem(lengths, barred)
    best, parts, shares = [], [], []
    for own in scores.split(lengths):
        paths, totals = every_path(own, transitions)
        agrees = paths == paths[totals.argmax()]
        for first, last in combinations_with_replacement(range(len(own)), 2):
            parts.append((len(best) + first, len(best) + last))
            shares.append(totals.softmax(0)[agrees[:, first : last + 1].all(1)].sum().item())
        best += paths[totals.argmax()].tolist()
    chain = scores.numpy(), transitions.numpy(), lengths
    assert viterbi(*chain).tolist() == best
    np.testing.assert_allclose(part_probabilities(chain, np.array(best), np.array(parts)), shares)


def test_a_long_sentence_does_not_overflow_in_float32():
    scores, states = torch.full((2000, STATES), 50.0), torch.zeros(2000, dtype=torch.long)
    chains = Chains(torch.tensor([2000]))
    loss = negative_log_likelihood(scores, torch.zeros(STATES, STATES), states, chains)
    assert loss.item() == pytest.approx(2000 * torch.tensor(3.0).log().item(), rel=1e-5)
