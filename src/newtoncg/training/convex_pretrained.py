"""The features that `pretrained` is fitted on."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from newtoncg.data.counts import chunks
from newtoncg.inference.pretrained import PretrainedScorer
from newtoncg.models.encoder import Encoder
from newtoncg.models.linear import Head
from newtoncg.training.convex_search import Design

logger = logging.getLogger(__name__)

_CHUNK_CHARACTERS = 2**15  # Seconds of work on a CPU, so that checkpoints can be on time.


def encode(
    encoder: Encoder, texts: Sequence[str], done: list[torch.Tensor], after_each: Callable[[], None]
) -> torch.Tensor:
    """Encode the chunks that `done` lacks, adding each to it. Return a row for each text."""
    order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
    parts = list(chunks([texts[row] for row in order.tolist()], _CHUNK_CHARACTERS))
    logger.info("Encoding %d texts.", len(texts))
    for index in range(len(done), len(parts)):
        done.append(encoder.encode(parts[index]))
        after_each()
        if 5 * (index + 1) // len(parts) > 5 * index // len(parts):
            logger.info("Encoded %d%%.", 100 * (index + 1) // len(parts))
    return torch.cat(done)[order.argsort()]


@dataclass(frozen=True)
class EncodedFeatures:
    """Standardises encodings to rows of length about 1, so that C suits any encoder."""

    encoder: Encoder
    vectors: torch.Tensor

    def design(self, targets: torch.Tensor) -> Design:
        rows, width = len(targets), self.vectors.shape[1]
        variance, mean = torch.var_mean(self.vectors[:rows], dim=0, correction=0)
        # The average variance steadies each one, and the last term covers texts that are all alike.
        scales = (width * (variance + variance.mean()) / 2 + torch.finfo().eps).rsqrt()
        features = (self.vectors - mean) * scales

        def scorer(head: Head) -> PretrainedScorer:
            weight = head.weight * scales[:, None]
            return PretrainedScorer(self.encoder, Head(weight, head.bias - mean @ weight))

        return Design(features[:rows], targets, features[rows:], scorer)
