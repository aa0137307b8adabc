"""The gradient and Gauss-Newton curvature of a batch, over all its parts and ranks."""

import math
import warnings
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from newtoncg.optim.closures.hessian import HESSIAN
from newtoncg.optim.closures.runner import Runner
from newtoncg.optim.closures.space import Space
from newtoncg.optim.closures.trace import Leaf, Trace, UncacheableError
from newtoncg.optim.devices import noise
from newtoncg.optim.ranks import Ranks
from newtoncg.optim.report import Path
from newtoncg.optim.solve.autodiff import AutodiffJacobian
from newtoncg.optim.solve.cached import layers
from newtoncg.optim.solve.cached.cacher import CachedJacobian, Cacher
from newtoncg.optim.solve.residuals import Residuals

_CHECK_INTERVAL = 200
CACHED = replace(HESSIAN, rules={**HESSIAN.rules, **layers.RULES}, twice=False, narrow=True)
AUTODIFF = replace(HESSIAN, narrow=True)

# The matrix J whose row i is example i's share of the gradient. Times `scales[i]`, that is a row of
# G's square root. `project` returns J v, `combine` adds Jᵀc, and `reaches` says where J lies.
Jacobian = AutodiffJacobian | CachedJacobian


@dataclass(frozen=True)
class Part:
    """One closure's share. Without a `jacobian` it is empty or not finite."""

    loss: float
    weight: float
    jacobian: Jacobian | None = None
    gradient: list[tuple[Leaf, Tensor]] | None = None  # only if it is not the rows' sum
    fisher: float = 0.0
    recurrence: int = 0


class GaussNewton:
    """G = Σᵢ hᵢ jᵢ jᵢᵀ.

    With uᵢ the unit vector along the loss's gradient in example i's outputs, jᵢ is the gradient
    of ⟨uᵢ, outputs⟩ in the weights, and hᵢ is the loss's curvature along uᵢ.

    Attributes:
        space: The coordinates that the batch touches on any rank.
        loss: The mean loss; NaN if any part has no finite gradient or there are no examples.
        gradient: Its gradient, as autograd gives it.
        examples: How many examples it has, on all ranks.
        recurrence: The most time steps of a plain RNN.
    """

    def __init__(self, params: list[Tensor], parts: list[Part], ranks: Ranks, path: Path) -> None:
        self.path = path
        self._ranks = ranks
        self.loss, total = ranks.mean((part.loss, part.weight) for part in parts)
        shares = [(part, part.jacobian, part.weight / total) for part in parts if part.jacobian]
        self._roots = [(j, j.scales * math.sqrt(share)) for _, j, share in shares]
        parabola = math.sqrt(total / (2 * self.loss)) if self.loss > 0 else 0.0
        self._least = [max(share * parabola, share**0.5 * part.fisher) for part, _, share in shares]
        count = sum(len(scales) for _, scales in self._roots)
        recurrence = max((part.recurrence for part in parts), default=0)
        counts, lengths = zip(*ranks.each(count, recurrence), strict=True)
        self.examples, self._first = int(sum(counts)), int(sum(counts[: ranks.rank]))
        self.recurrence = max(lengths)

        reaches = [reach for _, jacobian, _ in shares for reach in jacobian.reaches]
        reaches += [leaf.reach for part in parts for leaf, _ in part.gradient or ()]
        self.space = Space.spanning(params, reaches, ranks)
        self.gradient = self.space.zeros()
        for part, jacobian, share in shares:
            if part.gradient is None:
                jacobian.combine(self.space, torch.full_like(jacobian.scales, share), self.gradient)
            for leaf, gradient in part.gradient or ():
                self.space.add(self.gradient, *leaf.reach, gradient, share)
        ranks.sum(self.gradient)

    def matvec(self, vector: Tensor) -> Tensor:
        """G v."""
        return self._combine([scales * j.project(self.space, vector) for j, scales in self._roots])

    def curvature(self, vector: Tensor, ceiling: float = math.inf) -> Tensor:
        """vᵀG v, with each hᵢ raised to stand for all of the example's outputs.

        G sees only the direction uᵢ, so with many outputs it understates how far v moves them.
        Here hᵢ is at least the curvature of the parabola that has the example's slope and the mean
        loss as its height, and just touches zero; for a likelihood, also that of the empirical
        Fisher matrix. No example adds more than `ceiling`.
        """
        terms = (
            scales.clamp(min=least) * jacobian.project(self.space, vector)
            for (jacobian, scales), least in zip(self._roots, self._least, strict=True)
        )
        squares = (term.square().clamp(max=ceiling).sum() for term in terms)
        return self._ranks.sum(sum(squares, vector.new_zeros(())))

    def divergence(self, vector: Tensor, ceiling: float = math.inf) -> float:
        """½ vᵀG v as a share of the loss, with `curvature`'s floors and a ceiling in that unit."""
        if self.loss <= 0:
            return 0.0
        return float(self.curvature(vector, 2 * self.loss * ceiling)) / (2 * self.loss)

    def sample(self, seed: int) -> Tensor:
        """A random vector whose covariance is G. How the batch is divided does not change it."""
        sizes = [len(scales) for _, scales in self._roots]
        signs = noise(self.examples, seed, self.gradient).narrow(0, self._first, sum(sizes))
        return self._combine(list(signs.split(sizes)))

    def _combine(self, factors: list[Tensor]) -> Tensor:
        out = self.space.zeros()
        for (jacobian, scales), values in zip(self._roots, factors, strict=True):
            jacobian.combine(self.space, scales * values, out)
        return self._ranks.sum(out)


class NotCachedError(RuntimeError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the cached path cannot be used: {cause}; pass path='auto'")
        self.cause = cause


class Lineariser:
    """Turns closures into `GaussNewton` operators, by the fastest path that is right for them."""

    def __init__(self) -> None:
        self._cacher = Cacher()
        self._trained: list[int] = []
        self._calls = {"cached": 0, "autodiff": 0}

    def __call__(self, runner: Runner, ranks: Ranks, path: str, budget: float) -> GaussNewton:
        """`path` is "auto", "cached" or "autodiff". Rows may take `budget` bytes."""
        if path != "autodiff":
            parts, obstacle = self._cached_parts(runner, budget)
            # All ranks change path together: a wrapped model may communicate when it is run.
            if not ranks.total(obstacle is not None)[0]:
                return GaussNewton(runner.params, parts, ranks, "cached")
            cause = obstacle or "another rank's batch needs autodiff"
            if path == "cached":
                raise NotCachedError(cause)
            warnings.warn(
                f"NewtonCG is using the slower autodiff path, because {cause}. "
                "Pass path='autodiff' to choose it and silence this warning.",
                stacklevel=2,
            )
            parts.clear()
        check = self._check_is_due("autodiff")
        parts = [self._part(runner, trace, budget, check) for trace in runner.run(AUTODIFF)]
        return GaussNewton(runner.params, parts, ranks, "autodiff")

    def _cached_parts(self, runner: Runner, budget: float) -> tuple[list[Part], str | None]:
        if self._trained != (trained := list(map(id, runner.params))):
            self._cacher, self._trained = Cacher(), trained  # it knows layers by their position
        parts, obstacle, check = [], None, self._check_is_due("cached")
        budget /= max(1, len(runner.closures))
        for trace in runner.run(CACHED):
            try:
                parts += [] if obstacle else [self._part(runner, trace, budget, check)]
            except UncacheableError as error:
                obstacle = str(error)
        return parts, obstacle

    def _part(self, runner: Runner, trace: Trace, budget: float, check: bool) -> Part:
        """Linearise one pass. One that was run for the cached path may raise `UncacheableError`."""
        loss, weight = trace.value, trace.weight
        if not (weight and math.isfinite(loss)):
            return Part(loss, weight)
        residuals = Residuals(trace, runner.dtype)
        jacobian: Jacobian | None
        if trace.method is CACHED:
            jacobian = self._cacher.build(trace, residuals, budget, check)
        else:
            jacobian = AutodiffJacobian(trace, residuals.groupings()[0])
            if check:
                alone = Ranks(False, runner.device)
                jacobian.check(Space.spanning(runner.params, jacobian.reaches, alone))
        if jacobian is None:
            return Part(math.nan, weight)
        gradient = None if residuals.complete else trace.loss_gradient()
        return Part(loss, weight, jacobian, gradient, residuals.fisher, trace.recurrence)

    def _check_is_due(self, path: Path) -> bool:
        self._calls[path] += 1
        return self._calls[path] % _CHECK_INTERVAL == 1
