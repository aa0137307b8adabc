"""Exact Hessian products by double backward (Pearlmutter, 1994)."""

import math

import torch
from torch import Tensor

from newtoncg.optim.closures import embedding, guards, losses
from newtoncg.optim.closures.graph import edges_of
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.closures.space import Space
from newtoncg.optim.closures.trace import Method
from newtoncg.optim.ranks import Ranks

HESSIAN = Method(guards.RULES | losses.RULES | embedding.RULES, twice=True, narrow=False)


class Hessian:
    """The loss, gradient and Hessian of the mean over all parts and ranks."""

    def __init__(self, runner: Runner, ranks: Ranks) -> None:
        self._ranks = ranks
        self.space = Space(runner.params, dict.fromkeys(range(len(runner.params))))
        traces = [trace for trace in runner.run(HESSIAN) if trace.weight]
        self.loss, total = ranks.mean((t.value, t.weight) for t in traces)
        self._parts = []  # each trace, its share, and its gradients with their graphs
        self.gradient = self.space.zeros()
        for trace in traces if math.isfinite(self.loss) else ():
            gradients = {leaf.index: g for leaf, g in trace.loss_gradient(create_graph=True)}
            share = trace.weight / total
            self._parts.append((trace, share, gradients))
            for index, gradient in gradients.items():
                self.space.add(self.gradient, index, None, gradient.detach(), share)
        ranks.sum(self.gradient)

    @property
    def used(self) -> list[int]:
        """The parameters that the loss depends on. All ranks must ask together."""
        reaches = [(index, None) for _, _, gradients in self._parts for index in gradients]
        return list(Space.spanning(self.space.params, reaches, self._ranks).rows)

    def matvec(self, vector: Tensor, space: Space | None = None) -> Tensor:
        """H v. Given the `space` of some parameters, multiply by their diagonal block."""
        space, out = space or self.space, torch.zeros_like(vector)
        for trace, share, gradients in self._parts:
            indices = [index for index in space.rows if index in gradients]
            products = trace.grad_again(
                [gradients[index] for index in indices],
                edges_of(*(space.params[index] for index in indices)),
                [space.block(vector, index) for index in indices],
            )
            for index, product in zip(indices, products, strict=True):
                if product is not None:
                    space.add(out, index, None, product, share)
        return self._ranks.sum(out)


def evaluate(runner: Runner, ranks: Ranks) -> float:
    """The loss at the current weights."""
    return ranks.mean((t.value, t.weight) for t in runner.run(HESSIAN))[0]
