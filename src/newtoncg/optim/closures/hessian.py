"""Exact Hessian products by double backward (Pearlmutter, 1994)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from newtoncg.optim.closures import embedding, guards, losses
from newtoncg.optim.closures.graph import edges_of
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.closures.space import Space
from newtoncg.optim.closures.trace import Method, Trace
from newtoncg.optim.ranks import Ranks

HESSIAN = Method(guards.RULES | losses.RULES | embedding.RULES, twice=True, narrow=False)


@dataclass(frozen=True)
class _Part:
    trace: Trace
    share: float
    gradients: dict[int, Tensor]  # by parameter, with their graphs


class Hessian:
    """The loss, gradient and Hessian of the mean over all parts and ranks."""

    def __init__(self, runner: Runner, ranks: Ranks) -> None:
        self._ranks = ranks
        self.space = Space(runner.params, dict.fromkeys(range(len(runner.params))))
        traces = [trace for trace in runner.run(HESSIAN) if trace.weight]
        self.loss, total = ranks.mean((t.value, t.weight) for t in traces)
        self._parts = []
        self.gradient = self.space.zeros()
        for trace in traces if math.isfinite(self.loss) else ():
            gradients = {leaf.index: g for leaf, g in trace.loss_gradient(create_graph=True)}
            part = _Part(trace, trace.weight / total, gradients)
            self._parts.append(part)
            for index, gradient in gradients.items():
                self.space.block(self.gradient, index).add_(gradient.detach(), alpha=part.share)
        ranks.sum(self.gradient)

    @property
    def used(self) -> list[int]:
        """The parameters that the loss depends on. All ranks must ask together."""
        reaches = [(index, None) for part in self._parts for index in part.gradients]
        return list(Space.spanning(self.space.params, reaches, self._ranks).rows)

    def matvec(self, vector: Tensor) -> Tensor:
        out = torch.zeros_like(vector)
        self._multiply(
            {index: self.space.block(vector, index) for index in self.space.rows},
            {index: self.space.block(out, index) for index in self.space.rows},
        )
        return self._ranks.sum(out)

    def block_matvec(self, index: int, vector: Tensor) -> Tensor:
        """Multiply by one parameter's diagonal block."""
        out, shape = torch.zeros_like(vector), self.space.params[index].shape
        self._multiply({index: vector.view(shape)}, {index: out.view(shape)})
        return self._ranks.sum(out)

    def _multiply(self, vectors: Mapping[int, Tensor], outs: Mapping[int, Tensor]) -> None:
        for part in self._parts:
            indices = [index for index in vectors if index in part.gradients]
            products = part.trace.grad_again(
                [part.gradients[index] for index in indices],
                edges_of(*(self.space.params[index] for index in indices)),
                [vectors[index] for index in indices],
            )
            for index, product in zip(indices, products, strict=True):
                if product is not None:
                    outs[index].add_(product, alpha=part.share)


def evaluate(runner: Runner, ranks: Ranks) -> float:
    """The loss at the current weights."""
    return ranks.mean((t.value, t.weight) for t in runner.run(HESSIAN))[0]
