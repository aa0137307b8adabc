"""The optimizer for minibatch training, which needs no learning rate."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from newtoncg.optim.base import SecondOrderOptimizer
from newtoncg.optim.curvature.gauss_newton import Lineariser
from newtoncg.optim.curvature.trace import Runner
from newtoncg.optim.devices import Casting, skips_on_device
from newtoncg.optim.forms.batch import Batch, path_of
from newtoncg.optim.forms.closures import closure_batch
from newtoncg.optim.forms.loop import Loop, model_of_trainer, run_closure
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, Path, StepReport
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.direction import Solved, Unsolved
from newtoncg.optim.step.intake import intake_of
from newtoncg.optim.step.metric import Bundle, Metric
from newtoncg.optim.step.probe import probe, set_paces
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.step.update import decay_

_ADAMW_ARGUMENTS = {"betas", "eps", "fused", "foreach", "amsgrad", "capturable"}


class NewtonCG(SecondOrderOptimizer):
    """An optimizer that takes AdamW's place in any loop, and sizes its own steps.

    With g the gradient, scaled to a fixed length, and M its running root mean square in the
    eigenbasis of each matrix's Kronecker factors:

    1. d = M⁻¹m, where m is the running mean of g. On a long recurrence, CG instead solves
       (M + G / λ) d = 0.8 M d₀ + 0.2 g, with G the Gauss-Newton matrix and d₀ the last direction.
    2. w ← w - lr · α · d, where α moves the predictions on unseen examples by a fixed share of
       the loss. A rare extra forward pass measures that, or else the solve does.

    While no scheduler acts on `lr`, the steps shorten by themselves.

    Args:
        params: The model. Or parameters or groups of them, with `model`. Without a model, `step`
            takes a closure that returns the loss and does not call `backward`.
        lr: A factor on the step, for schedulers to act on. It may vary by group.
        model: The module whose outputs the loss is computed from.
        weight_decay: Decoupled: w ← w · (1 - 0.001 · lr · weight_decay), which is what AdamW does
            at a rate of 0.001. It may vary by group.
        cg_max_iter: CG iterations in a step. With 0 there is no solve. By default 6 on a
            recurrence of 80 steps or more, 3 for a tiny model with a closure, and otherwise 0.
        path: How a solve gets its products. "auto" takes the cached path, and warns if that
            cannot be right for the model. "cached" raises an error rather than take "autodiff".
        cache_megabytes: The most that the cached path spends on per-example gradients of weight
            matrices. For the other matrices it holds their layers' inputs and output gradients.
        process_group: The ranks that share a batch: None for all, False for no sharing.

    Example:
        >>> import torch, torch.nn.functional as F
        >>> from newtoncg import NewtonCG
        >>> x = torch.randn(64, 5)
        >>> y = (x[:, 0] > x[:, 1]).long()
        >>> model = torch.nn.Linear(5, 2)
        >>> optimizer = NewtonCG(model)
        >>> for _ in range(100):
        ...     optimizer.zero_grad()
        ...     loss = F.cross_entropy(model(x), y)
        ...     loss.backward()
        ...     optimizer.step()
        >>> bool(loss < 0.1)
        True
    """

    _shared = ("cg_max_iter", "path", "cache_megabytes")
    _optional = ("cg_max_iter",)

    def __init__(
        self,
        params: nn.Module | ParamsT,
        lr: float = 1.0,
        *,
        model: nn.Module | None = None,
        weight_decay: float = 0.0,
        cg_max_iter: int | None = None,
        path: Literal["auto", "cached", "autodiff"] = "auto",
        cache_megabytes: float = 256,
        process_group: Group = None,
        **others: Any,
    ) -> None:
        _refuse(others)
        if path not in ("auto", "cached", "autodiff"):
            raise ValueError(f"path must be 'auto', 'cached' or 'autodiff', not {path!r}")
        if not isinstance(model, nn.Module | None):
            raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
        if isinstance(params, nn.Module):
            # As released, a list of parameters is no model, though it is a module.
            listed = isinstance(params, nn.ParameterList)
            params, model = params.parameters(), params if model is None and not listed else model
        defaults = {"lr": lr, "weight_decay": weight_decay, "cg_max_iter": cg_max_iter}
        # Cyclic schedulers look for a momentum, and act on it.
        defaults |= {"momentum": CONSTANTS.momentum, "cache_megabytes": cache_megabytes}
        super().__init__(params, defaults | {"path": path}, process_group)
        self._progress = Progress()
        self._progress.schedule.check(max(float(group["lr"]) for group in self.param_groups))
        self._attach(model_of_trainer() if model is None else model)

    def step(self, closure: Any = None) -> Any:  # type: ignore[override]
        """Update the weights, and return what the closure returned, if there is one.

        Args:
            closure: Given the model, none is needed, and one may call `backward` as usual.
                Otherwise it runs the forward pass and returns the loss, or `(loss, outputs)`.
                A list of such closures are the parts of one batch.
        """
        if self._loop is None and closure is None:
            raise TypeError(
                "NewtonCG.step needs a closure that returns the loss, or else the model: pass it "
                "as NewtonCG(model), or as NewtonCG(parameters, model=model)"
            )
        if self._loop is None or not (closure is None or callable(closure)):
            loss = super().step(closure)
        else:
            loss = self._step_in_loop(self._loop, closure)
        self._prepare()
        return loss

    def _advance(self, batch: Batch) -> StepReport:
        """One step, in either form."""
        progress, settings, entries = self._progress, self.param_groups[0], batch.entries
        effort, asked = progress.effort, settings["cg_max_iter"]
        skipped = StepReport(exit_reason=ExitReason.NON_FINITE, path=self._path(), skipped=True)
        if not entries or not math.isfinite(batch.loss or 0.0):
            return skipped
        intake = intake_of(entries, progress, settings["momentum"])
        # An ordinary step never waits for the device: there, the kernels skip what is not finite.
        waits = batch.loss is not None or batch.replays or not skips_on_device(intake.norm.device)
        if waits and not intake.finite:
            return skipped

        def bundles() -> Iterator[Bundle]:
            return self._metric.bundles(entries, progress.longest_side or CONSTANTS.sides[-1])

        if effort.will_probe(progress.steps, asked) and batch.ranks.total(len(batch.replays))[0]:
            if not probe(batch.replays, entries, bundles, intake, batch.ranks, progress):
                return StepReport(exit_reason=ExitReason.MAX_ITERATIONS, path=self._path())
        elif any("head" not in entry.state for entry in entries):
            effort.next_probe = progress.steps
            if not progress.steps:
                set_paces(entries)

        iterations = effort.choose(progress.steps, asked, batch.system, batch.loss is not None)
        direction: Solved | Unsolved
        if iterations and batch.system:
            direction = Solved(bundles(), intake, entries, batch.system, progress, iterations)
        else:
            decay_(entries, intake.finite)
            direction = Unsolved(bundles(), intake, progress.sensitivity.sizes())
        annealing = progress.schedule.advance(self.param_groups)
        outcome = direction.follow(annealing)
        progress.steps, progress.usual_norm = progress.steps + 1, intake.usual_norm
        self._metric.release()

        self._norm = intake.norm
        return StepReport(
            cg_iterations=outcome.iterations,
            exit_reason=outcome.reason,
            step_size=float(settings["lr"]) * annealing * outcome.size,
            path=self._path(),
            skipped=outcome.reason is ExitReason.NON_FINITE,
            damping=outcome.damping,
        )

    def _step_in_loop(self, loop: Loop, closure: Callable[[], Any] | None) -> Any:
        groups = self._trained()
        loss, own_gradients = run_closure(closure, list(groups)) if closure else (None, False)
        if any(param.grad is not None for param in groups):
            device = next(iter(groups)).device
            with Casting(device.type).applied(), torch.no_grad():
                ranks = Ranks(self._process_group, device)
                batch = loop.batch(groups, self.state, ranks, self._progress, self._linearise)
                self._norm, self._report = None, None
                self._report = self._advance(batch)
            torch.clear_autocast_cache()  # it holds casts of the old weights
        else:
            self.last_step = StepReport(exit_reason=ExitReason.NO_DECREASE, skipped=True)
        if own_gradients:
            self.zero_grad()
        return loss

    def _step(
        self, runner: Runner, ranks: Ranks, groups: list[dict[str, Any]]
    ) -> tuple[float, StepReport]:
        batch = closure_batch(runner, ranks, groups, self.state, self._progress, self._linearise)
        self._norm = None
        self._report = self._advance(batch)
        assert batch.loss is not None
        assert self.last_step is not None
        return batch.loss, self.last_step

    @property  # type: ignore[override]
    def last_step(self) -> StepReport | None:
        """The gradient's length is fetched from the device only when this is read."""
        if self._report and self._norm is not None:
            norm, self._norm = float(self._norm), None
            self._report = replace(self._report, gradient_norm=norm)
            if not math.isfinite(norm):
                reason, path = ExitReason.NON_FINITE, self._report.path
                self._report = StepReport(exit_reason=reason, path=path, skipped=True)
        return self._report

    @last_step.setter
    def last_step(self, report: StepReport | None) -> None:
        self._report: StepReport | None = report
        self._norm: Tensor | None = None

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        if self._loop:
            self._loop.forget()

    @property
    def _needs_closure(self) -> bool:
        return self._loop is None

    def _path(self) -> Path:
        autodiff = path_of(self.param_groups[0], self._progress.effort) == "autodiff"
        return "autodiff" if autodiff else "cached"

    def _attach(self, model: nn.Module | None) -> None:
        self._metric, self._linearise = Metric(), Lineariser()
        self._loop = None if model is None else Loop(model)
        self._prepare()

    def _prepare(self) -> None:
        if self._loop:
            settings = self.param_groups[0]
            self._loop.prepare(self._trained(), settings, self._progress, self._linearise)

    def _saved_run(self) -> dict[str, Any]:
        return self._progress.to_plain()

    def _load_run(self, values: dict[str, Any], current: bool) -> None:
        states: Sequence[dict[str, Any]] = list(self.state.values())
        self._progress = (
            Progress.from_plain(values) if current else Progress.from_released(values, states)
        )
        for group in self.param_groups:
            group.setdefault("momentum", CONSTANTS.momentum)
        self._prepare()

    def __getstate__(self) -> dict[str, Any]:
        model = self._loop.model if self._loop else None
        return super().__getstate__() | {"_progress": self._progress, "_model": model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """`load_state_dict` comes here too, with the states and groups alone."""
        state = dict(state)
        copied, model = "_model" in state, state.pop("_model", None)
        if "last_step" in state:
            self.last_step = state.pop("last_step")
        super().__setstate__(state)
        if copied:
            self._attach(model)


def _refuse(arguments: dict[str, Any]) -> None:
    if unknown := arguments.keys() - _ADAMW_ARGUMENTS:
        raise TypeError(f"NewtonCG got an unexpected keyword argument {min(unknown)!r}")
    if arguments:
        raise TypeError(
            f"drop {' and '.join(arguments)}: NewtonCG takes none of AdamW's settings but "
            "weight_decay, and chooses its own averages and kernels"
        )
