"""The loss as seen from the model's outputs: its gradient and curvature there, by example."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.closures.graph import RESHAPES, Edge, edges_of, shape_of, sources, survey
from newtoncg.optim.closures.trace import LossCall, NoSecondDerivativeError, Trace
from newtoncg.optim.devices import add_rows_
from newtoncg.optim.internals import operation

# The least curvature that one term of the loss is given. A confidently wrong example has almost
# none, and would otherwise put no limit on the step.
CURVATURE_FLOOR = 0.02
# Models with one label an example train well with longer steps than those with one at every token.
_LABEL_FISHER_SHARE = 0.5


class UnknownLossError(RuntimeError):
    """The outputs that the loss is convex in cannot be found."""


@dataclass(frozen=True)
class _Head:
    """One tensor of outputs z, with the loss's gradient r and Hessian H there."""

    edge: Edge
    residual: Tensor
    bend: Tensor  # r ⊙ H r
    unit: Tensor  # the factor on each term of the loss
    likelihood: bool
    shape: tuple[int, ...]  # with flattened sequences restored
    axes: list[int]  # those that may count the examples, the likeliest first


class Residuals:
    """The losses in one trace.

    Attributes:
        complete: Whether all of the gradient flows through them. A penalty's does not.
        fisher: For a likelihood, the factor that turns an example's gradient into its row of the
            empirical Fisher matrix's square root. Otherwise 0.
    """

    def __init__(self, trace: Trace, dtype: torch.dtype) -> None:
        calls = _calls(trace)
        root = edges_of(trace.loss)
        found = survey(root, {call.result: call.others for call in calls})
        calls = [call for call in calls if call.result in found.stops]
        if not calls:
            raise UnknownLossError(
                "a solve needs the model's outputs, and "
                "the loss does not come from cross_entropy, nll_loss, binary_cross_entropy"
                "(_with_logits) or mse_loss; for any other loss, let the closure return "
                "(loss, outputs), with the model's outputs batch-first"
            )
        beside = found if trace.outputs is None else survey(root, {calls[0].outputs: []})
        self.complete = not trace.leaves(beside.leaves)
        weights = trace.grad(root, [call.result for call in calls], [torch.ones_like(trace.loss)])
        self._heads = [
            _head(trace, call, weight, dtype)
            for call, weight in zip(calls, weights, strict=True)
            if weight is not None
        ]
        first = self._heads[0]
        share = 1.0 if len(first.shape) > 2 else _LABEL_FISHER_SHARE
        self.fisher = float(share / first.unit) ** 0.5 if first.likelihood and first.unit else 0.0

    def groupings(self, preferred: int | None = None) -> list["Examples"]:
        """The ways to split the outputs into examples: batch-first, time-first, …"""
        first = self._heads[0]
        known = [] if preferred is None or preferred >= len(first.shape) - 1 else [preferred]
        return [Examples(self._heads, a) for a in dict.fromkeys(known + first.axes)]


class Examples:
    """The outputs, split into examples along one axis."""

    def __init__(self, heads: list[_Head], axis: int) -> None:
        self._heads = heads
        self.axis = axis
        self.count = heads[0].shape[axis]
        self.edges = [head.edge for head in heads]

    def seeds(self, factors: Tensor | None = None) -> list[Tensor]:
        """The loss's gradient at each head, with example i's share multiplied by `factors[i]`."""
        if factors is None:
            return [head.residual for head in self._heads]
        return [
            (head.residual.reshape(head.shape) * factors[self._owners(head)])
            .to(head.residual.dtype)
            .reshape(head.residual.shape)
            for head in self._heads
        ]

    def scales(self) -> Tensor:
        """√hᵢ / ‖rᵢ‖, which turns example i's gradient into its row of G's square root."""
        heads = self._heads
        squares = self._sum([head.residual.to(head.bend.dtype).square() for head in heads])
        alive = squares > torch.finfo(squares.dtype).tiny
        curvature = self._sum([head.bend for head in heads]) / squares
        floor = CURVATURE_FLOOR * torch.stack([head.unit for head in heads]).min()
        return torch.where(alive, curvature.maximum(floor).sqrt() / squares.sqrt(), 0)

    def _owners(self, head: _Head) -> Tensor:
        """Each output's example, in a shape that broadcasts against the head's."""
        matches = [a for a in (self.axis, *head.axes) if head.shape[a : a + 1] == (self.count,)]
        axis = matches[0] if matches else 0
        owners = torch.arange(head.shape[axis], device=head.residual.device) % self.count
        return owners.view([-1 if a == axis else 1 for a in range(len(head.shape))])

    def _sum(self, values: list[Tensor]) -> Tensor:
        total = values[0].new_zeros(self.count)
        for head, value in zip(self._heads, values, strict=True):
            owners = self._owners(head)
            sums = value.reshape(head.shape).sum_to_size(owners.shape)
            add_rows_(total, owners.flatten(), sums.flatten())
        return total


def _calls(trace: Trace) -> list[LossCall]:
    """The stock losses that were called or, if the closure named its outputs, its own."""
    if trace.outputs is None:
        return trace.loss_calls
    if not trace.outputs.requires_grad:
        raise RuntimeError("the outputs that the closure returned are detached; return them as is")
    terms = math.prod(trace.outputs.shape[: max(1, trace.outputs.ndim - 1)])
    return [LossCall(edges_of(trace.outputs)[0], edges_of(trace.loss)[0], terms, 1 / terms, [])]


def _head(trace: Trace, call: LossCall, weight: Tensor, dtype: torch.dtype) -> _Head:
    (residual,) = trace.grad([call.result], [call.outputs], [weight], create_graph=True)
    if residual is None:
        raise RuntimeError(
            "the loss was not computed from the outputs that the closure returned; "
            "return the very tensor that went into the loss"
        )
    try:
        (product,) = trace.grad_again([residual], [call.outputs], [residual.detach()])
    except NoSecondDerivativeError:
        # As for CTC. Take the curvature of the parabola that has each row's slope and the mean
        # loss as its height, and just touches zero.
        squares = residual.square().reshape(len(residual), -1).sum(1)
        curvature = len(residual) * squares / (2 * trace.loss).clamp(min=torch.finfo(dtype).tiny)
        product = (residual.movedim(0, -1) * curvature).movedim(-1, 0).detach()
    residual = residual.detach()
    bend = residual.to(dtype) * (0 if product is None else product)
    unit = (call.scale * weight.abs().max().to(dtype)).to(dtype)

    shape = tuple(residual.shape) or (1,)
    lead = _flattened(call.outputs)
    if lead:
        shape, axes = lead + shape[1:], sorted(range(len(lead)), key=lambda a: lead[a] == 1)
    else:
        axes = [0] + [a for a in range(1, len(shape)) if len(shape) > 2 and shape[a] > 1]
    axes.sort(key=lambda axis: shape[axis] != trace.batch_size)
    return _Head(call.outputs, residual, bend, unit, call.likelihood, shape, axes)


def _flattened(edge: Edge, depth: int = 12) -> tuple[int, ...]:
    """If the outputs' rows are the tokens of flattened sequences, return (batch, time)."""
    shape = shape_of(edge)
    if len(shape) not in (1, 2):
        return ()
    nodes = [edge[0]]
    for _ in range(depth):
        upstream = [(node, s, shape_of(s)) for node in nodes for s in sources(node)]
        for node, _source, before in upstream:
            if operation(node) in RESHAPES and len(before) > len(shape):
                for lead in (before[:2], before[:3]):
                    if math.prod(lead) == shape[0]:
                        return lead
        rows = (s[0] for _, s, before in upstream if len(before) <= 2 and before[:1] == shape[:1])
        nodes = list(dict.fromkeys(rows))
    return ()
