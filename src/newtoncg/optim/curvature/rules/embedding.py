"""Lookup tables. A step works on a copy of the rows that it reads, never on the whole table."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.curvature.tracing.graph import edges_of
from newtoncg.optim.curvature.tracing.taps import Tap, Use, slot_of
from newtoncg.optim.curvature.tracing.trace import Leaf, Rule, Trace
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
    if trace.method.live and (max_norm is not None or scale_grad_by_freq):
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
    slot = slot_of(trace, weight)
    if not trace.method.narrow or slot is None or id(weight) not in trace.whole:
        return F.embedding(input, weight, padding_idx)  # a sparse gradient has no derivative

    if sparse:
        trace.sparse.add(slot.index)
    tokens = input.long().reshape(-1)
    ids, positions = tokens.unique(return_inverse=True)
    if trace.method.live:
        rows = F.embedding(ids, weight, sparse=sparse)
    else:
        rows = F.embedding(ids, weight.detach()).requires_grad_()
        trace.narrowed.append(Leaf(slot.index, ids, rows))
    padding = None if padding_idx is None else padding_idx % len(weight)
    padded = [] if padding is None else (ids == padding).nonzero().flatten().tolist()
    output = F.embedding(positions, rows, *padded)

    def to_tokens(delta: Tensor) -> Tensor:
        return delta * (ids != padding)[positions, None] if padded else delta

    use = Use("table", slot, lambda: ids[positions])
    trace.taps.append(Tap("embedding", edges_of(output)[0], [], [use], to_tokens))
    trace.lookups[id(output)] = output, weight, tokens, padding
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


def look_up_for_each(trace: Trace, operand: Tensor, shape: torch.Size) -> Tensor:
    """Repeat a lookup that is about to be broadcast, as position embeddings are, in full.

    Broadcasting would add up the examples' gradients before they could be recorded.
    """
    found = trace.lookups.get(id(internals.base_of(operand)))
    if found is None or operand.shape == shape or not torch.is_grad_enabled():
        return operand
    output, weight, tokens, padding = found
    width = weight.shape[1]
    *steps, last = operand.stride()
    offset = int(operand.storage_offset())
    whole_rows = operand.shape[-1] == shape[-1] == width and last == 1
    if internals.version_of(output) or not whole_rows or any(n % width for n in (*steps, offset)):
        return operand
    strides = [step // width for step in steps]
    ids = tokens.clone().as_strided(operand.shape[:-1], strides, offset // width)
    sparse = trace.whole[id(weight)].index in trace.sparse
    return embedding(trace, ids.expand(shape[:-1]), weight, padding, sparse=sparse)


RULES: dict[Any, Rule] = {F.embedding: embedding, F.embedding_bag: _embedding_bag}
