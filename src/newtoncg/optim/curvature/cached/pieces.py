"""Per-example gradients of one parameter, in the three forms that they are held in.

Each is a matrix J with one row an example. `project` returns J v, and `combine` adds Jᵀc to a
vector.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.curvature.cached.owners import Owners, vanished
from newtoncg.optim.curvature.space import Reach, Space
from newtoncg.optim.curvature.tracing.taps import Slot

# A product with the factors costs as much arithmetic as one with the rows for each token of an
# example, but the rows must come from memory. They win from about this many tokens.
_TOKENS_FOR_ROWS = 8


@dataclass(frozen=True)
class Call:
    """One use of a parameter: the tokens' inputs and output gradients, and their owners."""

    inputs: Tensor
    deltas: Tensor
    owners: Owners


@dataclass(frozen=True)
class Rows:
    """The gradients themselves, (examples, size)."""

    slot: Slot
    rows: Tensor

    @property
    def reach(self) -> Reach:
        return self.slot.index, None

    def project(self, space: Space, vector: Tensor) -> Tensor:
        return self.rows @ self.slot.of(space.block(vector, self.slot.index)).reshape(-1)

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        window = self.slot.of(space.block(out, self.slot.index))
        window += (factors @ self.rows).view(window.shape)


@dataclass(frozen=True)
class _Tokens:
    slot: Slot
    inputs: Tensor
    deltas: Tensor
    owners: Tensor
    examples: int

    def _by_example(self, changes: Tensor) -> Tensor:
        """Sum ⟨change of a token's output, its gradient⟩ over each example's tokens."""
        terms = changes.mul_(self.deltas).sum(1)
        return terms.new_zeros(self.examples).index_put_((self.owners,), terms, accumulate=True)

    def _weighted(self, factors: Tensor) -> Tensor:
        return self.deltas * factors[self.owners, None]


class Factors(_Tokens):
    """A matrix's gradients Σ δ aᵀ, as the tokens' a and δ."""

    @property
    def reach(self) -> Reach:
        return self.slot.index, None

    def project(self, space: Space, vector: Tensor) -> Tensor:
        return self._by_example(self.inputs @ self.slot.of(space.block(vector, self.slot.index)).T)

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        window = self.slot.of(space.block(out, self.slot.index))
        window.addmm_(self._weighted(factors).T, self.inputs)


@dataclass(frozen=True)
class Lookups(_Tokens):
    """A table's gradients, as the tokens' ids and δ. `read` has the padding's ids too."""

    read: Tensor

    @property
    def reach(self) -> Reach:
        return self.slot.index, self.read

    def project(self, space: Space, vector: Tensor) -> Tensor:
        return self._by_example(space.take(vector, self.slot.index, self.inputs))

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        space.add(out, self.slot.index, self.inputs, self._weighted(factors))


Piece = Rows | Factors | Lookups


def summed(slot: Slot, calls: Sequence[Call]) -> Rows:
    """For a vector, whose gradient is the sum of its tokens' `deltas`."""
    deltas = _joined([call.owners.group(call.deltas) for call in calls], 1)
    return Rows(slot, deltas.sum(1))


def looked_up(slot: Slot, calls: Sequence[Call]) -> Lookups:
    read = _joined([call.inputs for call in calls], 0)
    return Lookups(slot, *_live_tokens(calls), calls[0].owners.examples, read)


def plan(matrices: Mapping[Slot, Sequence[Call]], budget: float) -> tuple[set[Slot], float]:
    """Choose the matrices whose rows are faster than their factors, within `budget` bytes.

    Also return how many products would then take the arithmetic of one pass through them all.
    """
    chosen, in_a_pass, in_a_product = set(), 0, 0
    for slot, calls in matrices.items():
        examples, tokens = calls[0].owners.examples, sum(len(call.deltas) for call in calls)
        size = slot.shape[0] * slot.shape[1]
        memory = examples * size * calls[0].deltas.element_size()
        if memory <= budget and tokens >= _TOKENS_FOR_ROWS * examples:
            chosen.add(slot)
            budget -= memory
        in_a_pass += size * tokens
        in_a_product += size * (examples if slot in chosen else tokens)
    return chosen, in_a_pass / in_a_product if in_a_product else 1.0


def factored(slot: Slot, calls: Sequence[Call]) -> Factors:
    return Factors(slot, *_live_tokens(calls), calls[0].owners.examples)


def multiplied(slot: Slot, calls: Sequence[Call]) -> Rows:
    deltas = _joined([call.owners.group(call.deltas) for call in calls], 1)
    inputs = _joined([call.owners.group(call.inputs) for call in calls], 1)
    return Rows(slot, deltas.mT.bmm(inputs).flatten(1))


def _live_tokens(calls: Sequence[Call]) -> tuple[Tensor, Tensor, Tensor]:
    inputs = _joined([call.inputs for call in calls], 0)
    deltas = _joined([call.deltas for call in calls], 0)
    owners = _joined([call.owners.index for call in calls], 0)
    live = (~vanished(deltas)).nonzero().flatten()
    if len(live) == len(deltas):
        return inputs, deltas, owners
    return inputs.index_select(0, live), deltas.index_select(0, live), owners[live]


def _joined(tensors: list[Tensor], dim: int) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim)
