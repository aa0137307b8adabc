"""The fast path: per-example gradients from one backward pass, with no network left to run."""

from collections import defaultdict
from collections.abc import Hashable

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.closures.graph import Survey, refuse_reentrant, survey
from newtoncg.optim.closures.space import Space
from newtoncg.optim.closures.trace import Leaf, Tap, Trace, UncacheableError
from newtoncg.optim.devices import noise
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.solve.cached import pieces
from newtoncg.optim.solve.cached.owners import Owners, Ownership, may_reorder, rectangular
from newtoncg.optim.solve.residuals import Examples, Residuals


class CachedJacobian:
    def __init__(self, held: list[pieces.Rows | pieces.Lookups], scales: Tensor) -> None:
        self._pieces, self.scales, self.reaches = held, scales, [piece.reach for piece in held]

    def project(self, space: Space, vector: Tensor) -> Tensor:
        return sum((p.project(space, vector) for p in self._pieces), torch.zeros_like(self.scales))

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        for piece in self._pieces:
            piece.combine(space, factors, out)


class Cacher:
    """Builds cached Jacobians for one model, and checks them whenever its graph is new."""

    def __init__(self) -> None:
        self._ownership = Ownership()
        self._checked: set[Hashable] = set()
        self._axis: int | None = None

    def build(
        self, trace: Trace, residuals: Residuals, budget: float, recheck: bool
    ) -> CachedJacobian | None:
        """Return None if the gradient is not finite, or raise `UncacheableError`."""
        groupings = residuals.groupings(self._axis)
        examples, owners = groupings[0], None
        found = survey(examples.edges, {tap.edge: tap.sources for tap in trace.taps})
        _refuse_unrecorded(trace, found)
        taps = [tap for tap in trace.taps if tap.edge in found.stops]
        taps, deltas = _backpropagate(trace, taps, examples)
        if not taps:
            return CachedJacobian([], examples.scales())
        signature = frozenset((*found.nodes.values(), *(tap.key for tap in taps)))
        check = recheck or signature not in self._checked

        if not (check or trace.ragged) and rectangular(found, taps, deltas, examples.count):
            with trace.replaying():  # reading a checkpointed node's indices runs its region again
                if not may_reorder(found, examples.count):
                    owners = self._ownership.recall(taps, deltas, examples.count)
        if owners is None:
            if not all(delta.sum().isfinite() for delta in deltas):
                return None
            examples, owners = self._measure(trace, taps, deltas, groupings)

        scales = examples.scales()
        if check:  # Taken first, so that this pass and the rows are never in memory together.
            factors = noise(examples.count, 0, scales) + 0.5
            expected = trace.gradients(examples.edges, examples.seeds(factors))
        jacobian = CachedJacobian(_pieces(taps, deltas, owners, scales.dtype, budget), scales)
        if check:
            _compare(trace, jacobian, factors, expected)
            if scales.count_nonzero() > 1:  # one example alone reveals no coupling
                self._checked.add(signature)
        return jacobian

    def _measure(
        self, trace: Trace, taps: list[Tap], deltas: list[Tensor], groupings: list[Examples]
    ) -> tuple[Examples, list[Owners]]:
        """Find the first grouping whose examples are independent."""
        examples, *others = groupings
        ownership = self._ownership if examples.axis == self._axis else Ownership()
        try:
            owners = ownership.measure(
                taps,
                deltas,
                examples.count,
                lambda c: _backpropagate(trace, taps, examples, c)[1],
                trace.precision,
            )
        except UncacheableError:
            if not others:
                raise
            return self._measure(trace, taps, deltas, others)
        self._ownership, self._axis = ownership, examples.axis
        return examples, owners


def _refuse_unrecorded(trace: Trace, found: Survey) -> None:
    refuse_reentrant(found)
    if trace.precision == torch.float16:
        raise UncacheableError("float16 has too little range for per-example gradients")
    for node, name in found.nodes.items():
        if name.endswith("BatchNorm") and internals.used_batch_statistics(node):
            raise UncacheableError("batch_norm (BatchNorm) mixes the examples of a batch")
    for leaf in trace.leaves(found.leaves):
        raise UncacheableError(
            f"{found.leaves[id(leaf.tensor)]} uses a parameter of shape "
            f"{tuple(leaf.tensor.shape)} in a way that no layer rule covers"
        )


def _backpropagate(
    trace: Trace, taps: list[Tap], examples: Examples, factors: Tensor | None = None
) -> tuple[list[Tap], list[Tensor]]:
    """Return the taps that a gradient reaches, and those gradients, as (tokens, features)."""
    grads = trace.grad(examples.edges, [tap.edge for tap in taps], examples.seeds(factors))
    reached = [(tap, grad) for tap, grad in zip(taps, grads, strict=True) if grad is not None]
    deltas = [g if t.padding is None else g * (t.inputs != t.padding)[:, None] for t, g in reached]
    return [tap for tap, _ in reached], deltas


def _pieces(
    taps: list[Tap], deltas: list[Tensor], owners: list[Owners], dtype: torch.dtype, budget: float
) -> list[pieces.Rows | pieces.Lookups]:
    calls: dict[tuple[str, int], list[pieces.Call]] = defaultdict(list)
    for tap, delta, owner in zip(taps, deltas, owners, strict=True):
        if internals.version_of(tap.inputs) != tap.version:
            raise UncacheableError("an in-place operation overwrites a layer's input")
        for use in tap.uses.items():
            calls[use].append((tap.inputs, delta.to(dtype), owner))
    matrices = (group[0] for (kind, _), group in calls.items() if kind == "weight")
    size = sum(a.shape[1] * d.shape[1] * o.examples * dtype.itemsize for a, d, o in matrices)
    if size > budget:
        raise UncacheableError(f"per-example gradients need {size / 1e6:.3g} cache_megabytes")
    return [pieces.piece(*use, group) for use, group in calls.items()]


def _compare(
    trace: Trace, jacobian: CachedJacobian, factors: Tensor, grads: list[tuple[Leaf, Tensor]]
) -> None:
    """Test a combination of the rows against `grads`, which is autograd's."""
    params = [leaf.tensor for leaf in trace.whole.values()]
    reaches = [*jacobian.reaches, *(leaf.reach for leaf, _ in grads)]
    space = Space.spanning(params, reaches, Ranks(False, factors.device))
    cached, expected = space.zeros(), space.zeros()
    jacobian.combine(space, factors, cached)
    for leaf, grad in grads:
        space.add(expected, *leaf.reach, grad)
    negligible = trace.tolerance * expected.norm()  # Some gradients are only rounding error.
    for own, right in zip(space.blocks(cached), space.blocks(expected), strict=True):
        if (own - right).norm() > trace.tolerance * (right.norm() + negligible):
            raise UncacheableError("recorded gradients differ from autograd's, as under a hook")
