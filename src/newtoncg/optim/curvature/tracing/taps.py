"""What a layer rule records, so that its backward pass gives per-example gradients."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.curvature.tracing.graph import Edge, edges_of
from newtoncg.optim.curvature.tracing.trace import Trace


class UncacheableError(Exception):
    """The cached path cannot be right for this model. The message names the operation."""


@dataclass(frozen=True)
class Slot:
    """A parameter, or a strided window on it, such as a third of attention's input weights."""

    index: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def of(self, block: Tensor) -> Tensor:
        """View the same window on a contiguous tensor of the parameter's shape."""
        return block.as_strided(self.shape, self.strides, block.storage_offset() + self.offset)


@dataclass(frozen=True)
class Use:
    """How one call used one parameter. With δ a token's output gradient and a its `inputs`,
    the token adds to the parameter's gradient:

    - "matrix": δ aᵀ
    - "scale": δ ⊙ a
    - "shift": δ
    - "table": δ, in the row a
    """

    kind: Literal["matrix", "scale", "shift", "table"]
    slot: Slot
    inputs: Callable[[], Tensor] | None = None  # (tokens, …)


@dataclass(frozen=True)
class Tap:
    """A layer's output, whose gradient is wanted.

    Attributes:
        layer: The operation's name, for messages.
        edge: Where the output stood in the graph before any in-place change.
        sources: The layer's inputs, other than the parameters in `uses`.
        uses: What the layer did with which parameters.
        to_tokens: Lays the output's gradient out as (tokens, features).
    """

    layer: str
    edge: Edge
    sources: list[Edge]
    uses: list[Use]
    to_tokens: Callable[[Tensor], Tensor]

    @property
    def key(self) -> tuple[str, int, int]:
        """The same for this layer in every step."""
        return self.uses[0].kind, self.uses[0].slot.index, self.uses[0].slot.offset


def slot_of(trace: Trace, tensor: object) -> Slot | None:
    """Find the trainable parameter that `tensor` is, or is a view of."""
    if not isinstance(tensor, Tensor) or not tensor.requires_grad or not torch.is_grad_enabled():
        return None
    leaf = trace.whole.get(id(tensor)) or trace.whole.get(id(internals.base_of(tensor)))
    if leaf is None or not leaf.tensor.is_contiguous():
        return None
    if tensor is not leaf.tensor and tensor.grad_fn is None:
        return None
    if any(
        step == 0 and size > 1 for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    ):
        return None  # expanded, so several entries are one weight
    offset = int(tensor.storage_offset() - leaf.tensor.storage_offset())
    return Slot(leaf.index, tuple(tensor.shape), tensor.stride(), offset)


def kept(tensor: Tensor, prepare: Callable[[Tensor], Tensor] = lambda x: x) -> Callable[[], Tensor]:
    """Hold on to a layer's input, and notice if it has been overwritten by the time it is read."""
    held, version = tensor.detach(), internals.version_of(tensor)

    def read() -> Tensor:
        if internals.version_of(held) != version:
            raise UncacheableError("an in-place operation overwrites a layer's input")
        return prepare(held)

    return read


def tap(
    trace: Trace,
    layer: str,
    output: Tensor,
    to_tokens: Callable[[Tensor], Tensor],
    inputs: Iterable[Tensor],
    *weights: tuple[
        Tensor | None, Literal["matrix", "scale", "shift"], Callable[[], Tensor] | None
    ],
) -> Tensor:
    """Record a layer's `output`, and return the tensor to pass on in its place.

    A weight that is no parameter, but is computed from one, counts among the inputs.
    """
    uses, sources = [], list(inputs)
    for weight, kind, read in weights:
        if slot := slot_of(trace, weight):
            uses.append(Use(kind, slot, read))
        elif weight is not None:
            sources.append(weight)
    if not uses:
        return output
    if internals.base_of(output) is not None:
        output = output.clone()  # changing a view in place would route the graph around its edge
    trace.taps.append(Tap(layer, edges_of(output)[0], edges_of(*sources), uses, to_tokens))
    return output
