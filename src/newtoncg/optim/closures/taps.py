"""What a layer rule records, so that its backward pass gives per-example gradients."""

from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.closures.graph import Edge, edges_of
from newtoncg.optim.closures.trace import Trace


class UncacheableError(Exception):
    """The cached path cannot be right for this model. The message names the operation."""


@dataclass(frozen=True)
class Tap:
    """A layer's output, (tokens, features), whose gradient δ is wanted.

    With a token's `inputs` a, it adds δ aᵀ to a weight's gradient, δ to a bias's, and δ to the row
    a of an embedding's.

    Attributes:
        edge: Where the output stood in the graph before any in-place change.
        sources: The layer's inputs, other than the parameters in `uses`.
        uses: For "weight", "bias" or "embedding", the parameter's index.
        version: That of the inputs, by which a later change in place is noticed.
        padding: The row of an embedding that gets no gradient.
    """

    layer: str
    edge: Edge
    sources: list[Edge]
    uses: dict[str, int]
    inputs: Tensor
    version: int
    padding: int | None = None

    @property
    def key(self) -> int:
        """The same for this layer in every step."""
        return min(self.uses.values())


def index_of(trace: Trace, tensor: object) -> int | None:
    """Which trainable parameter this is, if any."""
    leaf = trace.whole.get(id(tensor)) if torch.is_grad_enabled() else None
    return leaf.index if leaf else None


def tap(trace: Trace, layer: str, output: Tensor, inputs: Tensor, **weights: Tensor | None) -> None:
    """Record a linear layer. A weight that is computed from parameters counts as an input."""
    uses = {kind: i for kind, w in weights.items() if (i := index_of(trace, w)) is not None}
    if uses:
        sources = edges_of(inputs, *(w for kind, w in weights.items() if kind not in uses))
        held = inputs.detach(), internals.version_of(inputs)
        trace.taps.append(Tap(layer, edges_of(output)[0], sources, uses, *held))
