"""Differentiating a gradient, and refusing where autograd would be silently wrong."""

from collections.abc import Sequence

from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.closures.graph import Edge, edges_of, survey
from newtoncg.optim.closures.trace import Trace

REMEDY = "write that part of the model with ordinary PyTorch operations, or freeze what precedes it"


class NoSecondDerivativeError(RuntimeError):
    """PyTorch cannot differentiate some operation's backward pass."""


def refuse_once_differentiable(gradients: Sequence[Tensor]) -> None:
    """Such a function cuts the graph, so its share of a product would just be missing."""
    if "Error" in survey(edges_of(*gradients)).nodes.values():
        raise RuntimeError(
            f"a custom autograd function marked once_differentiable has no curvature; {REMEDY}"
        )


def differentiate_again(
    trace: Trace, gradients: Sequence[Tensor], inputs: Sequence[Edge], vectors: Sequence[Tensor]
) -> Sequence[Tensor | None]:
    """The gradient of Σ ⟨gradients, vectors⟩. None stands for zero."""
    pairs = [(g, v.to(g.dtype)) for g, v in zip(gradients, vectors, strict=True) if g.requires_grad]
    try:
        return trace.grad(edges_of(*(g for g, _ in pairs)), inputs, [v for _, v in pairs])
    except RuntimeError as error:
        if not internals.lacks_derivative(error):
            raise
        raise NoSecondDerivativeError(
            f"an operation has no second derivative ({error}); {REMEDY}"
        ) from error
