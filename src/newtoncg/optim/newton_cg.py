"""Minibatch Gauss-Newton with a step size read from curvature."""

from dataclasses import asdict
from typing import Any, Literal

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from newtoncg.optim.base import SecondOrderOptimizer, all_finite
from newtoncg.optim.cg import Solution, conjugate_gradient
from newtoncg.optim.curvature.gauss_newton import GaussNewton, Lineariser
from newtoncg.optim.curvature.space import Space
from newtoncg.optim.curvature.trace import Runner
from newtoncg.optim.metric import Metric, State
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, StepReport
from newtoncg.optim.step_size import Averages, affordable_iterations, trusted_size

_MOMENTUM = 0.9
_DECAY_RATE = 1e-3  # AdamW's default rate, so that its values of weight_decay carry over


class NewtonCG(SecondOrderOptimizer):
    """Minibatch Newton-CG that needs no learning rate.

    With g the gradient, G the batch's Gauss-Newton matrix and M a running metric:

    1. Solve (M + G / λ) p = g by k CG iterations, with λ = (3 / k)² · trace(M⁻¹G) / examples.
    2. Average the solutions: d ← 0.9 d + 0.1 p.
    3. w ← w - lr · √(2 ε · loss / q) · d, where ε = 0.006 and q is dᵀG d on unseen examples.
       No tensor moves by more than lr / 10 of its own size.

    Args:
        params: Parameters, or groups of them.
        lr: A factor on the step, for schedulers to act on. It may vary by group.
        weight_decay: Decoupled: w ← w · (1 - 0.001 · lr · weight_decay). It may vary by group.
        cg_max_iter: CG iterations in a step. By default 3, or 6 where the batch's shape makes
            them cheap. With 0 there is no solve, and p = M⁻¹g.
        path: "auto" takes the cached path, and changes to autodiff with a warning if that cannot
            be right for the model. "cached" raises an error instead.
        cache_megabytes: The most that the cached path spends on per-example gradients of weight
            matrices. For the other matrices it holds their layers' inputs and output gradients.
        process_group: The ranks that share a batch: None for all, False for no sharing.

    Example:
        >>> import torch, torch.nn.functional as F
        >>> from newtoncg import NewtonCG
        >>> x = torch.randn(64, 5)
        >>> y = (x[:, 0] > x[:, 1]).long()
        >>> model = torch.nn.Linear(5, 2)
        >>> optimizer = NewtonCG(model.parameters())
        >>> for _ in range(100):
        ...     loss = optimizer.step(lambda: F.cross_entropy(model(x), y))
        >>> bool(loss < 0.1), optimizer.last_step.path
        (True, 'cached')
    """

    _shared = ("cg_max_iter", "path", "cache_megabytes")
    _optional = ("cg_max_iter",)

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1.0,
        *,
        weight_decay: float = 0.0,
        cg_max_iter: int | None = None,
        path: Literal["auto", "cached", "autodiff"] = "auto",
        cache_megabytes: float = 256,
        process_group: Group = None,
    ) -> None:
        if path not in ("auto", "cached", "autodiff"):
            raise ValueError(f"path must be 'auto', 'cached' or 'autodiff', not {path!r}")
        defaults = {
            "lr": lr,
            "weight_decay": weight_decay,
            "cg_max_iter": cg_max_iter,
            "path": path,
            "cache_megabytes": cache_megabytes,
        }
        super().__init__(params, defaults, process_group)
        self._linearise = Lineariser()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._linearise = Lineariser()

    def _step(
        self, runner: Runner, ranks: Ranks, groups: list[dict[str, Any]]
    ) -> tuple[float, StepReport]:
        settings = groups[0]
        system = self._linearise(runner, ranks, settings["path"], settings["cache_megabytes"] * 1e6)
        if system.path == "autodiff":
            for group in self.param_groups:
                group["path"] = "autodiff"  # for good, and after a resume too
        loss, space = system.loss, system.space
        skipped = StepReport(exit_reason=ExitReason.NON_FINITE, path=system.path, skipped=True)
        squared_length = float(system.gradient.dot(system.gradient))
        if not all_finite(loss, squared_length):
            return loss, skipped
        if not space.rows:
            raise RuntimeError("the loss does not depend on any of this optimizer's parameters")
        if loss < -torch.finfo(space.dtype).eps:
            raise ValueError(
                f"the loss is {loss:.3g}, but NewtonCG sizes its steps as a share of it; "
                "add a constant so that it is never negative"
            )

        states = [self.state.get(param, {}) for param in runner.params]
        count = self._run.get("steps", 0)
        averages = Averages(**self._run.get("averages", {}))
        metric = Metric(space, states, system.gradient)
        if (iterations := settings["cg_max_iter"]) is None:
            iterations = affordable_iterations(system.speedup)
        if iterations:
            trace = float(metric.inverse_quadratic(system.sample(seed=count)))
            averages = averages.with_eigenvalue(trace / system.examples)
        damping = averages.damping(iterations)
        solution = _solve(system, metric, damping, iterations)

        direction = _previous_direction(space, states)
        unseen = system.quadratic(direction)
        direction.lerp_(solution.x, (1 - _MOMENTUM) / (1 - _MOMENTUM ** (count + 1)))
        own = float(system.quadratic(direction))
        averages = averages.with_batch(max(loss, 0.0), float(unseen) if count else own)
        size = averages.step_size(own)
        if not all_finite(own, unseen, damping, size * direction.norm()):
            return loss, skipped

        self._run = {"steps": count + 1, "averages": asdict(averages)}
        sparse = ranks.total(*(index in runner.sparse for index in space.rows))
        sizes = _sizes(space, direction, size)
        for index, lazy, trusted in zip(space.rows, sparse, sizes, strict=True):
            state, lr = self.state[runner.params[index]], float(groups[index]["lr"])
            metric.commit(index, state)
            _decay(space, index, lr * groups[index]["weight_decay"], bool(lazy))
            _move(space, index, state, direction, lr * trusted)
        return loss, StepReport(
            cg_iterations=solution.iterations,
            exit_reason=solution.reason,
            step_size=float(settings["lr"]) * size,
            path=system.path,
            gradient_norm=squared_length**0.5,
            damping=damping,
        )


def _solve(system: GaussNewton, metric: Metric, damping: float, max_iter: int) -> Solution:
    if not (max_iter and damping):
        return Solution(metric.solve(system.gradient), 0, ExitReason.MAX_ITERATIONS)
    return conjugate_gradient(
        lambda vector: system.matvec(vector).div_(damping),
        system.gradient,
        max_iter=max_iter,
        tolerance=torch.finfo(system.space.dtype).eps ** 0.5 * system.gradient.norm(),
        precondition=metric.solve,
        add_metric=True,
    )


def _previous_direction(space: Space, states: list[State]) -> Tensor:
    direction = space.zeros()
    for index in space.rows:
        if "direction" in states[index]:
            space.block(direction, index).copy_(space.select(index, states[index]["direction"]))
    return direction


def _sizes(space: Space, direction: Tensor, size: float) -> list[float]:
    """Each parameter's step size."""
    pairs = [(space.select(i, space.params[i]), space.block(direction, i)) for i in space.rows]
    scales = torch.stack([x.norm() / max(x.numel(), 1) ** 0.5 for pair in pairs for x in pair])
    return [trusted_size(size, *pair) for pair in scales.view(-1, 2).tolist()]


def _decay(space: Space, index: int, strength: float, lazy: bool) -> None:
    """A sparse table decays only where it was read, so that its size never costs time."""
    param, factor = space.params[index], 1 - _DECAY_RATE * strength
    if strength and lazy:
        space.store(index, param, factor * space.select(index, param))
    elif strength:
        param *= factor


def _move(space: Space, index: int, state: State, direction: Tensor, size: float) -> None:
    """Update one parameter. Of a lookup table, only the rows that the batch read move."""
    param, block = space.params[index], space.block(direction, index)
    if "direction" not in state:
        state["direction"] = param.new_zeros(param.shape, dtype=space.dtype)
    space.store(index, state["direction"], block)
    space.store(index, param, space.select(index, param).add_(block, alpha=-size))
