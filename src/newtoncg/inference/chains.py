"""The best path through a linear-chain CRF, and the probability of its parts, in NumPy.

A path's score is the sum of `scores[token, state]` and of `transitions[state before, state]`, where
-inf forbids. Tokens stand sentence after sentence, and all sentences advance a token at a time.
"""

from collections.abc import Sequence

import numpy as np

Chain = tuple[np.ndarray, np.ndarray, Sequence[int]]  # The arguments of `viterbi`.
_CHUNK_TRANSITIONS = 2**20  # Weighed at once, so that memory does not grow with the sentences.
_TINY = np.finfo(float).tiny


def viterbi(scores: np.ndarray, transitions: np.ndarray, lengths: Sequence[int]) -> np.ndarray:
    """Return each token's state on its sentence's best path."""
    best, steps = scores.copy(), _followers(lengths)
    size = max(1, _CHUNK_TRANSITIONS // transitions.size)
    for tokens in steps:
        for some in (tokens[at : at + size] for at in range(0, len(tokens), size)):
            best[some] += (best[some - 1, :, None] + transitions).max(1)
    path = best.argmax(1)
    for tokens in reversed(steps):
        path[tokens - 1] = (best[tokens - 1] + transitions.T[path[tokens]]).argmax(1)
    return path


def part_probabilities(chain: Chain, path: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Return how likely a path is to agree with `path` on each part, a (first, last) of tokens."""

    def flow(logs: np.ndarray, moves: np.ndarray) -> np.ndarray:
        top = logs.max(1, keepdims=True)
        return np.log(np.exp(logs - top) @ moves + _TINY) + top

    scores, transitions, lengths = chain
    alpha, beta, moves = scores.copy(), np.zeros_like(scores), np.exp(transitions)
    for tokens in (steps := _followers(lengths)):
        alpha[tokens] += flow(alpha[tokens - 1], moves)
    for tokens in reversed(steps):
        beta[tokens - 1] = flow(beta[tokens] + scores[tokens], moves.T)
    entering = transitions[np.roll(path, 1), path]
    entering[np.cumsum(lengths) - lengths] = 0
    totals, (first, last) = (scores[np.arange(len(path)), path] + entering).cumsum(), parts.T
    agreeing = alpha[first, path[first]] + totals[last] - totals[first] + beta[last, path[last]]
    return np.exp(agreeing - np.logaddexp.reduce(alpha[first] + beta[first], axis=1)).clip(max=1)


def _followers(lengths: Sequence[int]) -> list[np.ndarray]:
    """Return the sentences' second tokens, then their third ones, and so on."""
    starts = (np.cumsum(lengths) - lengths)[np.argsort(lengths)[::-1]]
    longer = len(lengths) - np.bincount(lengths).cumsum()
    return [starts[: longer[time]] + time for time in range(1, max(lengths))]
