"""The peak memory of steps that solve, against AdamW's."""

from itertools import accumulate

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg import NewtonCG


class Reader(nn.Module):
    def __init__(self, directions):
        super().__init__()
        self.rnn = nn.RNN(8, 32, bidirectional=directions == 2)
        self.head = nn.Linear(32, 3)

    def forward(self, x):
        return self.head(self.rnn(x)[1].sum(0))


def peak_bytes(model, optimizer):
    """Over two ordinary steps, a solve that checks itself, and an ordinary solve."""

    def loss():
        return F.cross_entropy(model(torch.randn(100, 64, 8)), torch.randint(3, (64,)))

    with torch.profiler.profile(profile_memory=True) as profile:
        for _ in range(4):
            optimizer.zero_grad()
            optimizer.step(loss if isinstance(optimizer, NewtonCG) else lambda: loss().backward())
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))


@pytest.mark.parametrize("directions", [1, 2])
def test_a_solve_on_a_plain_rnn_takes_little_more_memory_than_adamw(directions):
    first, second = Reader(directions), Reader(directions)
    optimizer = NewtonCG(first)
    ours = peak_bytes(first, optimizer)
    assert optimizer.last_step.cg_iterations
    assert ours <= 1.3 * peak_bytes(second, torch.optim.AdamW(second.parameters()))
