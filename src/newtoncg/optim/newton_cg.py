"""The optimizer for minibatch training, which needs no learning rate."""

import warnings
from types import MappingProxyType
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from newtoncg.optim.base import SecondOrderOptimizer
from newtoncg.optim.closures import gradient
from newtoncg.optim.closures.runner import Runner, unpack
from newtoncg.optim.devices import Generators, casting, skips_on_device
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, Path, StepReport
from newtoncg.optim.solve import newton
from newtoncg.optim.solve.gauss_newton import GaussNewton, Lineariser
from newtoncg.optim.step import constants as K
from newtoncg.optim.step import rates, roles, shards, sizes, update
from newtoncg.optim.step.entries import entries_of
from newtoncg.optim.step.migration import migrate
from newtoncg.optim.step.monitor import Monitor

_ADAMW_ARGUMENTS = {"betas", "eps", "fused", "foreach", "amsgrad", "capturable"}
_GROUP_RECORDS = {"step_size": 0.0, "last_lr": None, "peak_lr": 0.0}


class NewtonCG(SecondOrderOptimizer):
    """An optimizer that takes AdamW's place in any loop, and sizes its own steps.

    With g the gradient, divided by its usual length:

    1. d = M⁻¹m, where m is the running mean of g, and M is its running root mean square in the
       eigenbases of each matrix's Kronecker factors. Given a closure with a long plain recurrence,
       CG instead solves (M + G / λ) d = 0.8 M d₀ + 0.2 g, with G the Gauss-Newton matrix.
    2. w ← w - lr · α · d, where α follows from the tensor's role, width and weights, and is far
       smaller if they were pretrained. `summary()` shows what was found.

    While no scheduler acts on `lr`, the steps shorten by themselves.

    Args:
        params: The model, or parameters, or groups of them. A group may state its `role` (matrix,
            embedding, head, adapter or vector) and whether it is `pretrained`.
        lr: A factor on the step, for schedulers to act on. It may vary by group.
        model: The module that holds the groups' parameters. Its layers tell their roles.
        weight_decay: Decoupled: w ← w · (1 - 0.001 · lr · weight_decay), which is what AdamW does
            at a rate of 0.001. It may vary by group. A sparse embedding decays where it is read.
        cg_max_iter: CG iterations in a step with a closure. With 0 there is no solve. By default
            6 for a plain RNN on 80 time steps or more, and otherwise 0.
        path: How a solve gets its products. "auto" takes the cached path, and warns if that
            cannot be right for the model. "cached" raises an error rather than take "autodiff".
        cache_megabytes: The most that the cached path may spend on per-example gradients.
        process_group: The ranks that share a closure's batch: None for all, False for no sharing.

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
    _first_run = MappingProxyType(
        {"steps": 0, "pretrained": None, "usual_norm": 0.0, "skipped": 0}
        | {"peak_norm": 0.0, "head_factor": 1.0, "pretrained_factor": K.PRETRAINED_SHARE}
        | {"scheduled": False, "free_steps": 0, "warned": False}
        | {"differentiates": False, "recurrence": None, "solving": False, "autodiff": False}
        | {"solves": 0, "eigenvalue": 0.0, "sensitivity": 0.0}
    )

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
        if unknown := others.keys() - _ADAMW_ARGUMENTS:
            raise TypeError(f"NewtonCG got an unexpected keyword argument {min(unknown)!r}")
        _check_group(others)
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
        defaults |= {"momentum": K.MOMENTUM, "cache_megabytes": cache_megabytes}
        super().__init__(params, defaults | {"path": path}, process_group)
        self._model, self._lineariser, self._monitor = model, Lineariser(), Monitor()
        for group in self.param_groups:
            rates.check_rate(float(group["lr"]), self._run)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        _check_group(param_group)
        super().add_param_group(param_group)
        param_group.update(_GROUP_RECORDS)

    def step(self, closure: Any = None) -> Any:
        """Update the weights, and return the closure's loss, if there is one.

        Args:
            closure: Optional. It may call `backward`, as for any optimizer. Or it only returns the
                loss, or `(loss, outputs)`, which allows a solve. A list of those are the parts of
                one batch.
        """
        params, run, asked = list(self._trained()), self._run, self.param_groups[0]["cg_max_iter"]
        sharded = any(map(shards.is_sharded, params))
        shared = Ranks(self._process_group, torch.device("cpu")).size > 1 and not sharded
        traced = shared or asked or (run["recurrence"] != 0 and asked is None and not sharded)
        result, backpropagated = None, closure is None
        if callable(closure) and params:
            if (run["differentiates"] and traced) or (asked and self._model is None):
                return super().step(closure)
            generators = Generators(params[0].device) if shared or asked else None
            result, backpropagated = gradient.call(closure, params)
            if generators and not backpropagated:  # Only now is it known to allow a trace.
                generators.restore()
                return super().step(closure)
        elif closure is not None:
            return super().step(closure)

        if backpropagated:
            if asked and not run["steps"]:
                warnings.warn(
                    "NewtonCG solves only in step(closure), where the closure returns the loss "
                    "and does not call backward, so cg_max_iter has no effect here.",
                    stacklevel=3,
                )
            self._follow(gradient.by_rows(params, [param.grad for param in params]))
            return result
        run["differentiates"] = True
        loss = unpack(result)[0]
        if sharded:  # FSDP2 shares only what `backward` finds.
            self.zero_grad()
            loss.backward()
            grads = tuple(param.grad for param in params)
        else:
            with casting(loss.device, None):
                grads = torch.autograd.grad(loss, params, allow_unused=True)
        self._follow(gradient.by_rows(params, grads), loss.detach().reshape(()))
        if sharded:
            self.zero_grad()
        return loss.detach()

    def _step(
        self, runner: Runner, ranks: Ranks, groups: list[dict[str, Any]]
    ) -> tuple[Tensor, None]:
        run, settings = self._run, self.param_groups[0]
        solving = newton.wants_to_solve(settings, run)
        if solving and (system := newton.linearise(self._lineariser, runner, ranks, settings, run)):
            loss, length = system.gradient.new_tensor(system.loss), system.recurrence
            gradients = gradient.blocks_of(system.space, system.gradient)
        else:
            system, (loss, gradients, length) = None, gradient.mean_gradient(runner, ranks)
        if run["recurrence"] != 0 and gradients:
            newton.note_recurrence(run, length)
        run["differentiates"] = True
        self._follow(gradients, loss, system)
        return loss, None

    def _follow(
        self,
        gradients: gradient.Gradients,
        loss: Tensor | None = None,
        system: GaussNewton | None = None,
    ) -> None:
        """Take the step, from gradients that were made in either way."""
        run, groups = self._run, self.param_groups
        if not gradients:
            if loss is not None and loss.isfinite():
                raise RuntimeError("the loss does not depend on any of this optimizer's parameters")
            reason = ExitReason.NO_DECREASE if loss is None else ExitReason.NON_FINITE
            self._monitor.skip(run, reason)
            return
        device = next(iter(gradients)).device
        path: Path = "autodiff" if run["autodiff"] or groups[0]["path"] == "autodiff" else "cached"
        report, annealing = StepReport(exit_reason=ExitReason.MAX_ITERATIONS, path=path), 0.0
        with casting(device, None), torch.no_grad():
            entries = entries_of(gradients, groups, self.state, self._model, run, loss is None)
            scaling = update.normalise(entries, run, loss)
            if (run["steps"] and not system and skips_on_device(device)) or scaling.usable:
                annealing = rates.anneal(groups, run)
                sizes.renew(entries, scaling.scale)
                newton.switch(run, self.state.values(), solving=bool(system))
                if system:
                    report = newton.solve(system, entries, scaling, run, annealing)
                else:
                    update.update(entries, scaling, run, annealing)
                run["steps"] += 1
            else:
                for entry in entries:  # which leaves only their decay
                    update.move(entry, None, scaling)
            self._monitor.note(report, entries, scaling, run, annealing)
        torch.clear_autocast_cache()  # it holds casts of the old weights

    @property
    def last_step(self) -> StepReport | None:
        """What the last step did. Reading it waits for the device, which a step does not."""
        return self._monitor.report()

    def summary(self) -> str:
        """A table of each role's tensors, whether they count as pretrained, and their step."""
        found = roles.survey(self.param_groups, self._model, self._run["pretrained"])
        states = {p: found[p] | self.state.get(p, {}) for p in self._trained()}
        return self._monitor.table(states, self._trained())

    def _load_run(self, run: dict[str, Any], version: int) -> None:
        super()._load_run(migrate(run, self.state, version), version)
        for group in self.param_groups:
            group.update({"momentum": K.MOMENTUM} | _GROUP_RECORDS | group)

    def __getstate__(self) -> dict[str, Any]:
        own = {"_model": self._model, "_monitor": self._monitor, "_lineariser": Lineariser()}
        return super().__getstate__() | own


def _check_group(settings: dict[str, Any]) -> None:
    if foreign := sorted(settings.keys() & _ADAMW_ARGUMENTS):
        raise TypeError(
            f"drop {' and '.join(foreign)}: NewtonCG takes none of AdamW's settings but "
            "weight_decay, and chooses its own averages and kernels"
        )
    if settings.get("role", "matrix") not in roles.ROLES:
        raise ValueError(f"role must be one of {', '.join(roles.ROLES)}, not {settings['role']!r}")
    if not isinstance(settings.get("pretrained", True), bool):
        raise ValueError(f"pretrained must be True or False, not {settings['pretrained']!r}")
