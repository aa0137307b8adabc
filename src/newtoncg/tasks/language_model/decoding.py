"""Running a causal network: scoring a text, and drawing the tokens that follow some prompts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from newtoncg.data.text.token_file import TokenFile
from newtoncg.models.gpt import Past

_TOKENS_A_BATCH = 2048


@torch.no_grad()
def score(network: nn.Module, text: TokenFile, window: int) -> dict[str, Any]:
    """Score each token once. Windows overlap by half, so that none lacks a context.

    `loss` is in nats a token. Unlike it, `bits_per_byte` does not depend on the tokenizer.
    """
    network.eval()
    device, window = next(network.parameters()).device, min(window, text.tokens)
    stride, nats = math.ceil(window / 2), 0.0
    ends = np.append(np.arange(window, text.tokens, stride), text.tokens)
    scored = window - np.diff(ends, prepend=0)  # The tokens that an earlier window has counted.
    size = math.ceil(_TOKENS_A_BATCH / window)
    for first in range(0, len(ends), size):
        batch = slice(first, first + size)
        ids = torch.from_numpy(text.windows(ends[batch] - window, window + 1)).to(device)
        new = torch.from_numpy(np.arange(window) >= scored[batch, None]).to(device)
        nats += F.cross_entropy(network(ids[:, :-1])[new], ids[:, 1:][new], reduction="sum").item()
    bits, loss = nats / math.log(2) / text.size, nats / text.tokens
    return {"bits_per_byte": bits, "loss": loss, "tokens": text.tokens, "bytes": text.size}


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
