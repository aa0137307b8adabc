"""How likely a network finds given answers or translations, token by token."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.data.text.subwords import END
from newtoncg.models.translation.network import EncoderDecoder

Ids = Sequence[np.ndarray]

PADDING = -100  # What `cross_entropy` ignores.


@torch.no_grad()
def token_figures(batches: Iterable[tuple[Tensor, Tensor]]) -> dict[str, float]:
    """Return the loss, without smoothing, and the accuracy, given logits and the wanted tokens."""
    loss = right = tokens = 0.0
    for logits, wanted in batches:
        loss += F.cross_entropy(logits, wanted, reduction="sum").item()
        right += (logits.max(1).indices == wanted).sum().item()
        tokens += (wanted != PADDING).sum().item()
    return {"loss": loss / tokens, "accuracy": right / tokens}


def pair_figures(network: EncoderDecoder, sources: Ids, targets: Ids) -> dict[str, float]:
    sides = (([sources[i] for i in b], [targets[i] for i in b]) for b in sorted_batches(targets))
    return token_figures(pair_logits(network.eval(), *each) for each in sides)


def pair_logits(network: EncoderDecoder, sources: Ids, targets: Ids) -> tuple[Tensor, Tensor]:
    """Return logits (positions, tokens), each given the true tokens before it, and those wanted."""
    device = network.bias.device
    wanted, real = pad(targets, device)
    logits = network(*pad(sources, device), F.pad(wanted[:, :-1], (1, 0), value=END))
    return logits.flatten(0, 1), wanted.masked_fill(~real, PADDING).flatten()
