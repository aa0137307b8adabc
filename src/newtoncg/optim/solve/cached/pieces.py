"""One parameter's columns of J, which has a row for each example."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.closures.space import Reach, Space
from newtoncg.optim.solve.cached.owners import Owners, vanished

Call = tuple[Tensor, Tensor, Owners]  # One use of it: the tokens' inputs, and output gradients.


@dataclass(frozen=True)
class Rows:
    """The per-example gradients themselves, (examples, size)."""

    reach: Reach
    rows: Tensor

    def project(self, space: Space, vector: Tensor) -> Tensor:
        return self.rows @ vector[space.span(self.reach[0])]

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        out[space.span(self.reach[0])].addmv_(self.rows.T, factors)


@dataclass(frozen=True)
class Lookups:
    """An embedding's, as each token's id, gradient and example."""

    reach: Reach
    ids: Tensor
    deltas: Tensor
    owners: Tensor
    examples: int

    def project(self, space: Space, vector: Tensor) -> Tensor:
        terms = space.take(vector, self.reach[0], self.ids).mul_(self.deltas).sum(1)
        return terms.new_zeros(self.examples).index_put_((self.owners,), terms, accumulate=True)

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        space.add(out, self.reach[0], self.ids, self.deltas * factors[self.owners, None])


def piece(kind: str, index: int, calls: Sequence[Call]) -> Rows | Lookups:
    if kind == "embedding":
        columns = zip(*((ids, delta, owners.index) for ids, delta, owners in calls), strict=True)
        ids, deltas, owners = map(torch.cat, columns)
        live = ~vanished(deltas)
        return Lookups((index, ids), ids[live], deltas[live], owners[live], calls[0][2].examples)
    deltas = _joined([owners.group(delta) for _, delta, owners in calls])
    if kind == "bias":
        return Rows((index, None), deltas.sum(1))
    inputs = _joined([owners.group(values) for values, _, owners in calls])
    return Rows((index, None), deltas.mT.bmm(inputs.to(deltas.dtype)).flatten(1))


def _joined(tensors: list[Tensor]) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, 1)
