"""Drawing the tokens that follow some prompts, with a key-value cache."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from newtoncg.models.gpt import Past


@torch.no_grad()
def draw_tokens(
    network: nn.Module,
    prompts: Tensor,
    generators: Sequence[np.random.Generator],
    *,
    first: Tensor | None,
    window: int,
    end: int,
    tokens: int,
    temperature: float,
    max_tokens: int,
) -> list[list[int]]:
    """Continue each row of (batch, time) until it draws `end`, which is left out.

    Only ids below `tokens` are drawn, and to begin with only those that `first` lists. When the
    cache holds a whole window, it starts again from the later half.
    """
    network.eval()
    ids = unread = prompts
    past: Past = {}
    read, ended = 0, torch.zeros(len(ids), dtype=torch.bool, device=ids.device)
    for step in range(max_tokens):
        if read + unread.shape[1] > window:
            unread, past, read = ids[:, -(window // 2 + 1) :], {}, 0
        logits = network(unread, past)[:, -1, :tokens].cpu().double()
        if first is not None and not step:
            logits = torch.full_like(logits, -torch.inf).index_copy_(1, first, logits[:, first])
        read += unread.shape[1]
        unread = _choose(logits, generators, temperature).to(ids.device)
        ids = torch.cat([ids, unread], 1)
        ended |= unread[:, 0] == end
        if ended.all():
            break
    rows = ([*row, end] for row in ids[:, prompts.shape[1] :].tolist())
    return [row[: row.index(end)] for row in rows]


def _choose(
    logits: Tensor, generators: Sequence[np.random.Generator], temperature: float
) -> Tensor:
    """Each row has its own generator, so that its tokens do not depend on the other rows."""
    if not temperature:
        return logits.argmax(1, keepdim=True)
    totals = ((logits - logits.amax(1, keepdim=True)) / temperature).exp().cumsum(1)
    shares = logits.new_tensor([[1 - generator.random()] for generator in generators])
    return torch.searchsorted(totals, shares * totals[:, -1:])
