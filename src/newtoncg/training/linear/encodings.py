"""The features that `pretrained` is fitted on: a frozen encoder's vector for each text."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from newtoncg.data.ngrams.counts import chunks
from newtoncg.data.text.pairing import sides
from newtoncg.inference.readers import outlines
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.pretrained import PretrainedPairScorer
from newtoncg.inference.scorers.scorer import Scorer
from newtoncg.models.linear import Head, compared
from newtoncg.training.linear.design import Design, DesignFor, arranged
from newtoncg.training.linear.search import Search, SearchState

logger = logging.getLogger(__name__)

_CHUNK_CHARACTERS = 2**15  # Seconds of work on a CPU, so that checkpoints can be on time.


def encode_texts(encoder: Encoder, texts: Sequence[str], search: Search) -> torch.Tensor:
    """Return a row for each text. The chunks that the checkpoint holds are not encoded again."""
    order = torch.tensor([len(text) for text in texts]).argsort(stable=True)
    parts = list(chunks([texts[row] for row in order.tolist()], _CHUNK_CHARACTERS))
    done = search.state.encoded
    if done and not _reproduces(encoder, parts[len(done) - 1], done[-1]):
        logger.warning("The checkpoint used the encoder in another way, so its work is redone.")
        search.state = SearchState()
    return search.encode(encoder.encode, parts)[order.argsort()]


def _reproduces(encoder: Encoder, texts: Sequence[str], stored: torch.Tensor) -> bool:
    """Whether the longest texts get their stored vectors, as near as another device would come."""
    now, before = encoder.encode(texts[-16:]), stored[-16:]
    return now.shape == before.shape and torch.allclose(now, before, atol=1e-3)


def vector_design(
    scorer_of: Callable[[Head], Scorer],
    blocks: Sequence[torch.Tensor],
    targets: torch.Tensor,
    order: np.ndarray | None = None,
) -> Design:
    """Standardise each block to a length of about 1, so that C means the same for any encoder."""
    rows, vectors = len(targets), arranged(torch.cat(list(blocks), dim=1), order)
    variance, mean = torch.var_mean(vectors[:rows], dim=0, correction=0)
    # The average variance steadies each one, and the last term covers texts that are all alike.
    steadied = [len(v) * (v + v.mean()) / 2 for v in variance.split([b.shape[1] for b in blocks])]
    scales = (torch.cat(steadied) + torch.finfo().eps).rsqrt()
    features = vectors.sub_(mean).mul_(scales)

    def scorer(head: Head) -> Scorer:
        weight = head.weight * scales[:, None]
        return scorer_of(Head(weight, head.bias - mean @ weight))

    return Design(features[:rows], targets, features[rows:], scorer)


def vector_pair_designs(encoder: Encoder, pairs: Sequence[str], search: Search) -> DesignFor:
    """Encode each distinct text once, since many pairs share one."""
    firsts, seconds = sides(pairs)
    rows = {text: row for row, text in enumerate(dict.fromkeys(firsts + seconds))}
    vectors = encode_texts(encoder, list(rows), search)
    first, second = (vectors[[rows[text] for text in side]] for side in (firsts, seconds))
    blocks = compared(first, second, torch.from_numpy(outlines(encoder.tokenizer, pairs)))
    return partial(vector_design, partial(PretrainedPairScorer, encoder), blocks)
