"""The features that `pretrained` is fitted on: a frozen encoder's vector for each text."""

import logging
from collections.abc import Sequence

import torch

from newtoncg.data.ngrams.counts import chunks
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.pretrained import PretrainedScorer
from newtoncg.models.linear import Head
from newtoncg.training.linear.search import Design, Search

logger = logging.getLogger(__name__)

_CHUNK_CHARACTERS = 2**15  # Seconds of work on a CPU, so that checkpoints can be on time.


def encode_texts(encoder: Encoder, texts: Sequence[str], search: Search) -> torch.Tensor:
    """Return a row for each text. The chunks that the checkpoint holds are not encoded again."""
    done = search.progress.encoded
    order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
    parts = list(chunks([texts[row] for row in order.tolist()], _CHUNK_CHARACTERS))
    logger.info("Encoding %d texts.", len(texts))
    for index in range(len(done), len(parts)):
        done.append(encoder.encode(parts[index]))
        search.save_if_due()
        if 5 * (index + 1) // len(parts) > 5 * index // len(parts):
            logger.info("Encoded %d%%.", 100 * (index + 1) // len(parts))
    return torch.cat(done)[order.argsort()]


def vector_design(encoder: Encoder, vectors: torch.Tensor, targets: torch.Tensor) -> Design:
    """Standardise the vectors to a length of about 1, so that C means the same for any encoder."""
    rows, width = len(targets), vectors.shape[1]
    variance, mean = torch.var_mean(vectors[:rows], dim=0, correction=0)
    # The average variance steadies each one, and the last term covers texts that are all alike.
    scales = (width * (variance + variance.mean()) / 2 + torch.finfo().eps).rsqrt()
    features = (vectors - mean) * scales

    def scorer(head: Head) -> PretrainedScorer:
        weight = head.weight * scales[:, None]
        return PretrainedScorer(encoder, Head(weight, head.bias - mean @ weight))

    return Design(features[:rows], targets, features[rows:], scorer)
