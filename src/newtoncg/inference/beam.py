"""Beam search over a batch of sentences. A beam of one is greedy decoding."""

import torch
from torch import Tensor

from newtoncg.data.text.subwords import END
from newtoncg.models.translation.network import EncoderDecoder, State


@torch.no_grad()
def beam_search(
    network: EncoderDecoder, source: Tensor, mask: Tensor, limits: Tensor, beam: int
) -> list[list[int]]:
    """Return for each source the ids with the best mean log-probability that the search finds.

    A result has from one id to the source's limit, and no `END`. A sentence leaves the batch when
    no open hypothesis has a better mean than its best closed one, so its neighbours never matter.
    """
    state = network.encode(source, mask)
    sentences = torch.arange(len(source), device=source.device)  # Those still open.
    ids = source.new_full((len(source), 1, 1), END)  # (sentences, hypotheses, time)
    scores = network.bias.new_zeros(len(source), 1)
    best = torch.full_like(scores[:, 0], -torch.inf)
    results: list[list[int]] = [[] for _ in sentences]
    while len(sentences):
        length = ids.shape[2]
        ids, scores, state = _extend(network, ids, scores, state, beam)
        closed = (ids[..., -1] == END) | (length >= limits[sentences, None])
        means, winners = scores.where(closed, -torch.inf).div(length).max(1)
        for row in (means > best).nonzero().flatten().tolist():
            written = ids[row, winners[row]]
            results[sentences[row]] = written[written != END].tolist()
        best, scores = best.maximum(means), scores.where(~closed, -torch.inf)
        going = scores.amax(1) / length > best
        if not going.all():
            sentences, ids, scores, best = sentences[going], ids[going], scores[going], best[going]
            state = _select(state, going.repeat_interleave(beam))
    return results


def _extend(
    network: EncoderDecoder, ids: Tensor, scores: Tensor, state: State, beam: int
) -> tuple[Tensor, Tensor, State]:
    """Keep each sentence's `beam` likeliest ways to add one token to one of its hypotheses."""
    sentences, hypotheses, length = ids.shape
    logits, state = network.decode(ids[..., -1].reshape(-1, 1), state)
    gains = logits.log_softmax(-1).view(sentences, hypotheses, -1)
    if length == 1:
        gains[..., END] = -torch.inf
    scores, chosen = (scores[..., None] + gains).flatten(1).topk(beam)
    firsts = hypotheses * torch.arange(sentences, device=ids.device)
    parents, tokens = firsts[:, None] + chosen // gains.shape[2], chosen % gains.shape[2]
    ids = torch.cat([ids.flatten(0, 1)[parents], tokens[..., None]], 2)
    return ids, scores, _select(state, parents.flatten())


def _select(state: State, rows: Tensor) -> State:
    return {name: tensor[rows] for name, tensor in state.items()}
