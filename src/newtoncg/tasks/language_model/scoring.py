"""How likely a causal network finds a text."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg.data.text.token_file import TokenFile

_TOKENS_A_BATCH = 2048


@dataclass(frozen=True)
class Scores:
    """`loss` is in nats a token. Unlike it, `bits_per_byte` does not depend on the tokenizer."""

    bits_per_byte: float
    loss: float
    tokens: int
    bytes: int


@torch.no_grad()
def score(network: nn.Module, text: TokenFile, window: int) -> Scores:
    """Score each token once. Windows overlap by half, so that none lacks a context."""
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
    return Scores(nats / math.log(2) / text.size, nats / text.tokens, text.tokens, text.size)
