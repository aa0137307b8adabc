"""The optimizer for minibatch training, which needs no learning rate."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import nn
from torch.optim.optimizer import ParamsT

from newtoncg.optim.base import SecondOrderOptimizer
from newtoncg.optim.curvature.gauss_newton import Lineariser
from newtoncg.optim.curvature.tracing.runner import Runner
from newtoncg.optim.devices import Casting
from newtoncg.optim.forms.closures import closure_batch
from newtoncg.optim.forms.loop import Loop, model_of_trainer, run_closure
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, PendingReport, StepReport
from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.metric import Metric
from newtoncg.optim.step.progress import Progress
from newtoncg.optim.step.sequence import take_step

_ADAMW_ARGUMENTS = {"betas", "eps", "fused", "foreach", "amsgrad", "capturable"}


class NewtonCG(SecondOrderOptimizer):
    """An optimizer that takes AdamW's place in any loop, and sizes its own steps.

    With g the gradient, divided by its usual length, and M its running root mean square in the
    eigenbasis of each matrix's Kronecker factors:

    1. d = M⁻¹m, where m is the running mean of g. On a long recurrence, CG instead solves
       (M + G / λ) d = 0.8 M d₀ + 0.2 g, with G the Gauss-Newton matrix and d₀ the last direction.
    2. w ← w - lr · α · d, where α moves the predictions on unseen examples by a fixed amount.
       A rare extra forward pass measures that, or else the solve does.

    While no scheduler acts on `lr`, the steps shorten by themselves.

    Args:
        params: The model. Or parameters or groups of them, with `model`. Without a model, `step`
            takes a closure that returns the loss and does not call `backward`.
        lr: A factor on the step, for schedulers to act on. It may vary by group.
        model: The module whose outputs the loss is computed from.
        weight_decay: Decoupled: w ← w · (1 - 0.001 · lr · weight_decay), which is what AdamW does
            at a rate of 0.001. It may vary by group. A sparse table decays only where it is read.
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
        >>> _ = torch.manual_seed(0)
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
    _report: PendingReport | None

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
            # A list of parameters is a module too, but no model.
            if model is None and not isinstance(params, nn.ParameterList):
                model = params
            params = params.parameters()
        defaults = {"lr": lr, "weight_decay": weight_decay, "cg_max_iter": cg_max_iter}
        # Cyclic schedulers look for a momentum, and act on it.
        defaults |= {"momentum": CONSTANTS.momentum, "cache_megabytes": cache_megabytes}
        super().__init__(params, defaults | {"path": path}, process_group)
        self._progress = Progress()
        self._progress.schedule.check(max(float(group["lr"]) for group in self.param_groups))
        self._attach(model_of_trainer() if model is None else model)

    def step(self, closure: Any = None) -> Any:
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

    def _step_in_loop(self, loop: Loop, closure: Callable[[], Any] | None) -> Any:
        groups = self._trained()
        loss, own_gradients = run_closure(closure, list(groups)) if closure else (None, False)
        if any(param.grad is not None for param in groups):
            device = next(iter(groups)).device
            with Casting(device.type).applied(), torch.no_grad():
                ranks = Ranks(self._process_group, device)
                batch = loop.batch(groups, self.state, ranks, self._progress, self._linearise)
                self._report = take_step(batch, self.param_groups, self._metric, self._progress)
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
        assert batch.loss is not None
        return batch.loss, take_step(batch, self.param_groups, self._metric, self._progress).read()

    @property
    def last_step(self) -> StepReport | None:
        """What the last step did. Reading it waits for the device, which a step does not."""
        return None if self._report is None else self._report.read()

    @last_step.setter
    def last_step(self, report: StepReport | None) -> None:
        self._report = None if report is None else PendingReport(report)

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        if self._loop:
            self._loop.forget()

    @property
    def _needs_closure(self) -> bool:
        return self._loop is None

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
