"""The fast path: per-example gradients from one backward pass, with no network left to run."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim import internals
from newtoncg.optim.curvature.cached import pieces
from newtoncg.optim.curvature.cached.owners import Owners, Ownership, may_reorder, rectangular
from newtoncg.optim.curvature.jacobian import add_gradients, noise, tolerance
from newtoncg.optim.curvature.residuals import Examples, Residuals
from newtoncg.optim.curvature.space import Space
from newtoncg.optim.curvature.tracing.graph import Survey, edges_of, survey
from newtoncg.optim.curvature.tracing.taps import Slot, Tap, UncacheableError
from newtoncg.optim.curvature.tracing.trace import Leaf, Trace, refuse_reentrant
from newtoncg.optim.ranks import Ranks


@dataclass(frozen=True)
class Budget:
    """Rows may take `memory` bytes, and are formed only for a speedup of `least_speedup`."""

    memory: float
    least_speedup: float = 0.0


@dataclass(frozen=True)
class _Reference:
    """Autograd's `gradients` in the `leaves`, with each example weighted by its factor."""

    factors: Tensor
    leaves: list[Leaf]
    gradients: Sequence[Tensor | None]


class CachedJacobian:
    def __init__(self, held: list[pieces.Piece], speedup: float, scales: Tensor) -> None:
        self._pieces = held
        self.scales = scales
        self.reaches = [piece.reach for piece in held]
        self.speedup = speedup

    def project(self, space: Space, vector: Tensor) -> Tensor:
        total = torch.zeros_like(self.scales)
        for piece in self._pieces:
            total += piece.project(space, vector)
        return total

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
        self, trace: Trace, residuals: Residuals, budget: Budget, recheck: bool
    ) -> CachedJacobian | None:
        """Return None if the gradient is not finite, or raise `UncacheableError`."""
        found = survey(residuals.edges, {tap.edge: tap.sources for tap in trace.taps})
        _refuse_unrecorded(trace, found)
        groupings = residuals.groupings(self._axis)
        taps = [tap for tap in trace.taps if tap.edge in found.stops]
        if trace.deltas and residuals.complete:
            taps = [tap for tap in taps if tap.edge in trace.deltas]
            deltas = [tap.to_tokens(trace.deltas[tap.edge]) for tap in taps]
        else:
            taps, deltas = _backpropagate(trace, taps, groupings[0])
        if not taps:
            return CachedJacobian([], 1.0, groupings[0].scales())
        signature = frozenset((*found.nodes.values(), *(tap.key for tap in taps)))
        check = recheck or signature not in self._checked

        examples, owners = groupings[0], None
        if not (check or trace.ragged) and rectangular(found, taps, deltas, examples.count):
            with trace.replaying():  # reading a checkpointed node's indices runs its region again
                if not may_reorder(found, examples.count):
                    owners = self._ownership.recall(taps, deltas, examples.count)
        if owners is None:
            if not all(delta.sum().isfinite() for delta in deltas):
                return None
            examples, owners = self._measure(trace, taps, deltas, groupings)

        scales = examples.scales()
        # Taken first, so that its backward pass and the rows are never in memory together.
        reference = _reference(trace, examples, scales) if check else None
        jacobian = CachedJacobian(*_pieces(taps, deltas, owners, scales.dtype, budget), scales)
        if reference:
            _compare_with_autograd(jacobian, reference, trace, taps)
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
    refuse_reentrant(found.nodes.values())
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
    return [tap for tap, _ in reached], [tap.to_tokens(grad) for tap, grad in reached]


def _pieces(
    taps: Sequence[Tap],
    deltas: Sequence[Tensor],
    owners: Sequence[Owners],
    dtype: torch.dtype,
    budget: Budget,
) -> tuple[list[pieces.Piece], float]:
    calls: dict[tuple[str, Slot], list[pieces.Call]] = defaultdict(list)
    for tap, delta, owner in zip(taps, deltas, owners, strict=True):
        delta = delta.to(dtype)
        for use in tap.uses:
            inputs = use.inputs() if use.inputs else delta
            terms = delta * inputs.to(dtype) if use.kind == "scale" else delta
            inputs = inputs.to(dtype) if use.kind == "matrix" else inputs
            calls[use.kind, use.slot].append(pieces.Call(inputs, terms, owner))

    matrices = {slot: group for (kind, slot), group in calls.items() if kind == "matrix"}
    as_rows, speedup = pieces.plan(matrices, budget.memory)
    built: list[pieces.Piece] = []
    for (kind, slot), group in calls.items():
        if kind == "matrix":
            rows = slot in as_rows and speedup >= budget.least_speedup
            built.append((pieces.multiplied if rows else pieces.factored)(slot, group))
        else:
            built.append((pieces.looked_up if kind == "table" else pieces.summed)(slot, group))
    return built, speedup


def _reference(trace: Trace, examples: Examples, like: Tensor) -> _Reference:
    leaves = trace.leaves(survey(examples.edges).leaves)
    factors = noise(examples.count, 0, like) + 0.5
    inputs = edges_of(*(leaf.tensor for leaf in leaves))
    return _Reference(factors, leaves, trace.grad(examples.edges, inputs, examples.seeds(factors)))


def _compare_with_autograd(
    jacobian: CachedJacobian, reference: _Reference, trace: Trace, taps: Sequence[Tap]
) -> None:
    """Test a random combination of the rows, parameter by parameter."""
    params = [leaf.tensor for leaf in trace.whole.values()]
    reaches = [*jacobian.reaches, *(leaf.reach for leaf in reference.leaves)]
    space = Space.spanning(params, reaches, Ranks(False, params[0].device))
    cached, expected = space.zeros(), space.zeros()
    jacobian.combine(space, reference.factors, cached)
    add_gradients(space, reference.leaves, reference.gradients, expected)

    allowed = tolerance(trace.precision)
    # Some gradients, such as that of attention's key bias, are nothing but rounding error.
    negligible = allowed * expected.norm()
    cached -= expected
    for index in space.rows:
        error, size = (space.block(vector, index).norm() for vector in (cached, expected))
        if error > allowed * (size + negligible):
            layers = (t.layer for t in taps if any(use.slot.index == index for use in t.uses))
            raise UncacheableError(
                f"the gradients recorded at {next(layers, 'a layer')} differ from autograd's, "
                "as they do under a gradient hook"
            )
