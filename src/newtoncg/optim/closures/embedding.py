"""Embeddings. A solve works on a copy of the rows that it reads, never on all of them."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim.closures.graph import edges_of
from newtoncg.optim.closures.trace import Leaf, Rule, Tap, Trace
from newtoncg.optim.devices import add_rows_


def embedding(
    trace: Trace,
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Any:
    if not (weight.requires_grad and torch.is_grad_enabled()):
        return NotImplemented
    if max_norm is not None:
        raise RuntimeError(
            "an embedding with max_norm rewrites its weights during the forward pass, so its "
            "curvature would be wrong; drop max_norm, and renormalise the table between steps"
        )
    if scale_grad_by_freq:
        raise RuntimeError(
            "an embedding with scale_grad_by_freq reports a gradient that is not its loss's, so "
            "its curvature would be wrong; drop scale_grad_by_freq"
        )
    index = trace.index_of(weight)
    if not trace.method.narrow or index is None:
        return F.embedding(input, weight, padding_idx)  # a sparse gradient has no derivative

    tokens = input.long().reshape(-1)
    ids, positions = tokens.unique(return_inverse=True)
    rows = F.embedding(ids, weight.detach()).requires_grad_()
    trace.narrowed.append(Leaf(index, ids, rows))
    padding = None if padding_idx is None else padding_idx % len(weight)
    padded = [] if padding is None else (ids == padding).nonzero().flatten().tolist()
    output = F.embedding(positions, rows, *padded)
    edge, uses = edges_of(output)[0], {"embedding": index}
    trace.taps.append(Tap("embedding", edge, [], uses, ids[positions], 0, padding))
    return output.view(*input.shape, weight.shape[1])


def _embedding_bag(
    trace: Trace,
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    mode: str = "mean",
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
    **options: Any,
) -> Any:
    """The fused kernel hides its tokens' gradients and has no second derivative."""
    if not (torch.is_grad_enabled() and edges_of(weight, per_sample_weights)):
        return NotImplemented
    ids = input.reshape(-1)
    if offsets is None:
        count = len(input)
        bags = torch.arange(count, device=ids.device).repeat_interleave(input.shape[1])
    else:
        count = len(offsets) - include_last_offset
        places = torch.arange(len(ids), device=ids.device)
        bags = torch.searchsorted(offsets.long().contiguous(), places, right=True) - 1
    counted = bags < count
    if padding_idx is not None:
        counted &= ids != padding_idx % len(weight)
    ids, bags = ids[counted], bags[counted]
    vectors = embedding(trace, ids, weight, **options)
    if vectors is NotImplemented:
        vectors = F.embedding(ids, weight, **options)
    if per_sample_weights is not None:
        vectors = vectors * per_sample_weights.reshape(-1)[counted, None]

    sizes = bags.bincount(minlength=count)[:, None]
    if mode == "max":
        lowest = vectors.new_full((count, weight.shape[1]), -torch.inf)
        largest = lowest.scatter_reduce(0, bags[:, None].expand_as(vectors), vectors, "amax")
        return largest.where(sizes > 0, 0)
    sums = add_rows_(vectors.new_zeros(count, weight.shape[1]), bags, vectors)
    return sums / sizes.clamp(min=1) if mode == "mean" else sums


RULES: dict[Any, Rule] = {F.embedding: embedding, F.embedding_bag: _embedding_bag}
