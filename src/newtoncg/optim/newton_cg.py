"""Minibatch Gauss-Newton with a step size read from curvature."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch.optim.optimizer import ParamsT

from newtoncg.optim import direction
from newtoncg.optim.base import SecondOrderOptimizer, all_finite
from newtoncg.optim.curvature.cached import Budget
from newtoncg.optim.curvature.gauss_newton import GaussNewton, Lineariser
from newtoncg.optim.curvature.gradient import Gradient
from newtoncg.optim.curvature.trace import Runner
from newtoncg.optim.effort import Effort
from newtoncg.optim.metric import Metric, State
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, Path, StepReport
from newtoncg.optim.step_size import Averages, annealing, loss_share
from newtoncg.optim.update import update_weights


@dataclass
class _Run:
    """The state that belongs to no one parameter.

    Attributes:
        rate: The first group's `lr` in the last step.
        reversals: The steps at an unchanged rate whose gradient opposed the last direction.
    """

    steps: int = 0
    rate: float | None = None
    reversals: int = 0
    averages: Averages = field(default_factory=Averages)
    effort: Effort = field(default_factory=Effort)

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "_Run":
        """Format 1 has no effort. It always kept a direction, as a solve does."""
        values = {"averages": {}, "effort": {"solving": True} if values else {}, **values}
        averages, effort = Averages(**values.pop("averages")), Effort(**values.pop("effort"))
        return cls(**values, averages=averages, effort=effort)

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {"averages": vars(self.averages), "effort": vars(self.effort)}


class NewtonCG(SecondOrderOptimizer):
    """Minibatch Newton-CG that needs no learning rate.

    With g the gradient, G the batch's Gauss-Newton matrix and M a running metric:

    1. Solve (M + G / λ) d = 0.8 M d₀ + 0.2 g by k CG iterations, where d₀ is the last direction
       and λ = (3 / k)² · trace(M⁻¹G) / examples. Where a solve would cost more than it earns, as
       on short texts, d = M⁻¹m instead, with m a running mean of g.
    2. w ← w - lr · √(2 ε · loss / q) · d, where q is the curvature along d on unseen examples,
       and ε is 0.008 after a solve or else at most 0.03. No tensor moves by more than lr / 10 of
       its size.

    While no scheduler changes `lr`, the steps shorten by themselves.

    Args:
        params: Parameters, or groups of them.
        lr: A factor on the step, for schedulers to act on. It may vary by group.
        weight_decay: Decoupled: w ← w · (1 - 0.001 · lr · weight_decay). It may vary by group.
        cg_max_iter: CG iterations in a step. With 0 there is no solve. By default 6 where the
            batch's shape makes them cheap, 3 for a tiny model, and otherwise 0.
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
        settings, run = groups[0], _Run.from_plain(self._run)
        run.effort.watch(sum(param.numel() for param in runner.params))
        system = self._evaluate(runner, ranks, settings, run)
        loss, space = system.loss, system.space
        path: Path = "autodiff" if settings["path"] == "autodiff" else "cached"
        skipped = StepReport(exit_reason=ExitReason.NON_FINITE, path=path, skipped=True)
        norm = float(system.gradient.dot(system.gradient)) ** 0.5
        if not all_finite(loss, norm):
            return loss, skipped
        if not space.rows:
            raise RuntimeError("the loss does not depend on any of this optimizer's parameters")
        if loss < -torch.finfo(space.dtype).eps:
            raise ValueError(
                f"the loss is {loss:.3g}, but NewtonCG sizes its steps as a share of it; "
                "add a constant so that it is never negative"
            )

        states = [self.state.get(param, {}) for param in runner.params]
        run.averages.add_loss(max(loss, 0.0))
        metric = Metric(space, states, system.gradient * run.averages.clip(norm))
        chosen, damping, size = _choose(system, metric, states, run, settings["cg_max_iter"])
        if not all_finite(damping, run.averages.curvature or 0.0, size * chosen.move.norm()):
            return loss, skipped

        if run.effort.since == run.steps:
            for state in self.state.values():
                for name in direction.MEMORIES:
                    state.pop(name, None)
        self.state.update((runner.params[index], states[index]) for index in space.rows)
        name, memory = chosen.memory
        space.scatter(memory, states, name)
        metric.commit()
        rate = float(settings["lr"])
        run.reversals += rate == run.rate and bool(chosen.slope < 0)
        run.steps, run.rate = run.steps + 1, rate
        self._run = run.to_plain()

        factor = annealing(run.reversals)
        sparse = ranks.total(*(index in runner.sparse for index in space.rows))
        update_weights(space, groups, chosen, size, factor, sparse)
        return loss, StepReport(
            cg_iterations=chosen.iterations,
            exit_reason=chosen.reason,
            step_size=rate * factor * size,
            path=path,
            gradient_norm=norm,
            damping=damping,
        )

    def _evaluate(
        self, runner: Runner, ranks: Ranks, settings: dict[str, Any], run: _Run
    ) -> GaussNewton | Gradient:
        if not (settings["cg_max_iter"] or run.effort.needs_curvature(run.steps)):
            return Gradient(runner, ranks, stock=settings["path"] == "autodiff")
        least_speedup = run.effort.least_speedup(settings["cg_max_iter"])
        budget = Budget(settings["cache_megabytes"] * 1e6, least_speedup)
        system = self._linearise(runner, ranks, settings["path"], budget)
        if system.path == "autodiff":
            for group in self.param_groups:
                group["path"] = "autodiff"  # for good, and after a resume too
        return system


def _choose(
    system: GaussNewton | Gradient,
    metric: Metric,
    states: list[State],
    run: _Run,
    max_iter: int | None,
) -> tuple[direction.Direction, float, float]:
    """Return the direction, the damping and the step size, and bring `run`'s means up to date."""
    space, averages, effort = system.space, run.averages, run.effort
    if isinstance(system, Gradient):
        chosen = direction.unsolved(space, states, metric, run.steps - effort.since)
        return chosen, 0.0, averages.step_size(run.steps, loss_share(False, system.terms))

    gap = run.steps - effort.measured
    iterations = effort.choose(run.steps, max_iter, system.speedup, space.size * system.examples)
    if age := run.steps - effort.since:
        last = direction.previous(space, states, metric, bool(iterations))
        ceiling = averages.ceiling() if iterations else math.inf
        averages.add_curvature(float(system.curvature(last, ceiling)), gap)
    else:
        last, averages.curvature, states = space.zeros(), None, [{} for _ in states]

    damping = 0.0
    if iterations:
        trace = float(metric.inverse_quadratic(system.sample(seed=run.steps)))
        averages.add_eigenvalue(trace / system.examples)
        damping = averages.damping(iterations)
        chosen = direction.solved(system, metric, last, damping, iterations, age)
    else:
        chosen = direction.unsolved(space, states, metric, age)
    own = float(system.curvature(chosen.vector)) if iterations or not age else 0.0
    if not age:
        averages.add_curvature(own)
    share = loss_share(bool(iterations), system.terms)
    return chosen, damping, averages.step_size(run.steps, share, own)
