"""A frozen encoder's vector for each word."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.data.tagged.subwords import SPECIAL
from newtoncg.inference.readers import subwords


@torch.no_grad()
def word_vectors(encoder: Any, sentences: Sequence[Sequence[str]]) -> Tensor:
    """Return the sum of each word's subwords, at length 1. A prompt is for whole texts only."""
    inputs = subwords(encoder.tokenizer, sentences, encoder.usage.lower_case)
    vectors = torch.zeros(sum(map(len, sentences)), encoder.network.config.hidden_size)
    for batch, layers in encoder.states([window.ids for window in inputs]):
        words, states = torch.tensor([inputs[n].words for n in batch]), subword_vectors(layers)
        vectors.index_add_(0, words[words != SPECIAL], states.cpu()[words != SPECIAL])
    return F.normalize(vectors, dim=1)


def subword_vectors(layers: Sequence[Tensor]) -> Tensor:
    """Add the middle layer and the last."""
    return F.normalize(layers[len(layers) // 2], dim=2) + F.normalize(layers[-1], dim=2)
