"""The reference path: every product is a pass through autograd's graph."""

import torch
from torch import Tensor

from newtoncg.optim.closures.graph import REMEDY, edges_of
from newtoncg.optim.closures.space import Space
from newtoncg.optim.closures.trace import Trace
from newtoncg.optim.devices import noise
from newtoncg.optim.solve.residuals import Examples


class AutodiffJacobian:
    """Jᵀc is a backward pass. It is linear in c, so J v is a backward pass through that one.

    Forward-mode differentiation would be more direct, but many layers lack it.
    """

    def __init__(self, trace: Trace, examples: Examples) -> None:
        self._trace, self._examples = trace, examples
        self.scales = examples.scales()
        with torch.enable_grad():
            self._ones = torch.ones_like(self.scales, requires_grad=True)
            seeds = examples.seeds(self._ones)
        found = trace.gradients(examples.edges, seeds, create_graph=True)
        self._inputs = edges_of(*(leaf.tensor for leaf, _ in found))
        self._gradients = [grad for _, grad in found]
        self.reaches = [leaf.reach for leaf, _ in found]

    def project(self, space: Space, vector: Tensor) -> Tensor:
        vectors = [space.take(vector, *reach) for reach in self.reaches]
        (product,) = self._trace.grad_again(self._gradients, edges_of(self._ones), vectors)
        return torch.zeros_like(self.scales) if product is None else product

    def combine(self, space: Space, factors: Tensor, out: Tensor) -> None:
        grads = self._trace.grad(self._examples.edges, self._inputs, self._examples.seeds(factors))
        for reach, grad in zip(self.reaches, grads, strict=True):
            if grad is not None:
                space.add(out, *reach, grad)

    def check(self, space: Space) -> None:
        """Refuse a backward pass that autograd cannot see into, by testing ⟨c, J Jᵀc⟩ = ‖Jᵀc‖²."""
        factors, vector = noise(len(self.scales), 0, self.scales), space.zeros()
        self.combine(space, factors, vector)
        expected = vector.square().sum()
        error = (factors.dot(self.project(space, vector)) - expected).abs()
        if error > self._trace.tolerance * expected:
            raise RuntimeError(
                "a custom autograd function or a gradient hook has a backward pass that is not "
                f"linear or not differentiable, so curvature would be wrong; {REMEDY}"
            )
