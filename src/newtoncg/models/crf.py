"""A linear-chain conditional random field, with its first and second derivatives.

A path gives each token a state. Its score is the sum of `scores[token, state]` and of
`transitions[state before, state]`, where -inf forbids. Tokens stand sentence after sentence.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor


class Chains:
    """Sentences of these lengths, none empty, arranged so that all advance a token at a time.

    The packed order holds every first token, then every second one, from the longest sentence
    down. So the sentences still running are always the first rows of the step before.
    """

    def __init__(self, lengths: Tensor) -> None:
        self.last = lengths.cumsum(0) - 1
        self.first = self.last - lengths + 1
        times = torch.arange(int(lengths.sum())) - self.first.repeat_interleave(lengths)
        self.followers = times.nonzero()[:, 0]
        by_length = lengths.repeat_interleave(lengths).argsort(descending=True, stable=True)
        self.pack = by_length[times[by_length].argsort(stable=True)]
        self.unpack = self.pack.argsort()
        self.sizes = times.bincount().tolist()
        self.later = slice(len(lengths), None)  # the packed tokens that follow another
        self.earlier = self.unpack[self.pack[self.later] - 1]  # and those that they follow

    def steps(self, *packed: Tensor) -> list[tuple[Tensor, ...]]:
        """Return views of each tensor's rows at each step."""
        return list(zip(*(rows.split(self.sizes) for rows in packed), strict=True))


def negative_log_likelihood(
    scores: Tensor, transitions: Tensor, states: Tensor, chains: Chains
) -> Tensor:
    """Return the sum over the sentences, in float64. It can be differentiated twice."""
    steps = states[chains.followers - 1] * len(transitions) + states[chains.followers]
    taken = scores.gather(1, states[:, None]).double().sum()
    taken = taken + transitions.double().flatten().gather(0, steps).sum()
    return _LogPartition.apply(scores, transitions, chains) - taken


class _Lattice:
    """The forward-backward recursions, rescaled at each token, in packed order."""

    def __init__(self, scores: Tensor, transitions: Tensor, chains: Chains) -> None:
        self.chains, self.moves = chains, transitions.exp()
        top = scores.amax(1, keepdim=True)
        self.gains = (scores - top).exp()[chains.pack]
        self.alpha, totals = self.gains.clone(), torch.empty_like(top)
        before = None
        for alpha, total in chains.steps(self.alpha, totals):
            if before is not None:
                alpha *= before[: len(alpha)] @ self.moves
            before = alpha.div_(torch.sum(alpha, 1, keepdim=True, out=total))
        self.gains /= totals
        self.log_partition = top.double().sum() + totals.double().log().sum()

    @cached_property
    def beta(self) -> Tensor:
        ends = torch.zeros_like(self.alpha)
        ends[self.chains.unpack[self.chains.last]] = 1
        return self._backward(ends)

    @cached_property
    def marginals(self) -> tuple[Tensor, Tensor]:
        """The gradient of the log partition: how often each state and transition is expected."""
        states = (self.alpha * self.beta)[self.chains.unpack]
        return states, self._pairs(self.alpha, self.beta)

    def curvature(self, d_scores: Tensor, d_transitions: Tensor) -> tuple[Tensor, Tensor]:
        """Return how `marginals` move in this direction, by differentiating both recursions."""
        chains, alpha, beta = self.chains, self.alpha, self.beta
        d_scores, d_moves = d_scores.index_select(0, chains.pack), self.moves * d_transitions
        d_alpha = alpha * d_scores
        entering = alpha.index_select(0, chains.earlier) @ d_moves
        d_alpha[chains.later].addcmul_(entering, self.gains[chains.later])
        # A constant at a token changes no probability. These keep the partition constant too.
        expected = (d_alpha * beta).sum(1, keepdim=True)
        d_alpha.addcmul_(alpha, expected, value=-1)
        for (before, _), (now, gains) in pairwise(chains.steps(d_alpha, self.gains)):
            now.addcmul_(before[: len(now)] @ self.moves, gains)  # All that flows in from before.

        direct = (d_scores - expected) * beta
        leaving = (direct * self.gains) @ self.moves.T + (beta * self.gains) @ d_moves.T
        d_beta = torch.zeros_like(beta).index_copy_(0, chains.earlier, leaving[chains.later])
        self._backward(d_beta)

        d_states = (d_alpha * beta).addcmul_(alpha, d_beta).index_select(0, chains.unpack)
        d_pairs = self._pairs(d_alpha, beta) + self._pairs(alpha, d_beta + direct)
        return d_states, d_pairs + self.marginals[1] * d_transitions

    def _backward(self, packed: Tensor) -> Tensor:
        """Add to each token, in place, all that flows back from those after it."""
        for (after, gains), (now, _) in pairwise(self.chains.steps(packed, self.gains)[::-1]):
            now[: len(after)].addmm_(after * gains, self.moves.T)
        return packed

    def _pairs(self, alpha: Tensor, beta: Tensor) -> Tensor:
        before = alpha.index_select(0, self.chains.earlier)
        return self.moves * (before.T @ (beta * self.gains)[self.chains.later])


class _LogPartition(torch.autograd.Function):
    """Autograd through the recursions would keep a graph of every step, and be far slower."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, transitions: Tensor, chains: Chains) -> Tensor:
        ctx.save_for_backward(scores, transitions)
        ctx.lattice = _Lattice(scores, transitions, chains)
        return ctx.lattice.log_partition.clone()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, None]:
        states, pairs = _Marginals.apply(*ctx.saved_tensors, ctx.lattice)
        return outer * states, outer * pairs, None


class _Marginals(torch.autograd.Function):
    """Their Jacobian is a Hessian, so it is its own transpose."""

    @staticmethod
    def forward(ctx: Any, _: Tensor, __: Tensor, lattice: _Lattice) -> tuple[Tensor, Tensor]:
        ctx.lattice = lattice
        states, pairs = lattice.marginals
        return states.detach(), pairs.detach()

    @staticmethod
    def backward(ctx: Any, d_scores: Tensor, d_transitions: Tensor) -> tuple[Tensor, Tensor, None]:
        d_states, d_pairs = ctx.lattice.curvature(d_scores, d_transitions)
        return d_states, d_pairs, None
