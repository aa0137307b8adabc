"""What the three optimizers share: arguments, stored state, and the frame around a step."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from newtoncg.optim.closures.runner import Closure, Runner
from newtoncg.optim.devices import casting
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, StepReport

STATE_VERSION = 5


class SecondOrderOptimizer(Optimizer):
    """An optimizer that differentiates its closure itself."""

    _last_step: StepReport | None = None
    # Settings of the solve, which spans all groups. They are stored in each group all the same,
    # because that is what `state_dict` saves.
    _shared: ClassVar[tuple[str, ...]] = ()
    _optional: ClassVar[tuple[str, ...]] = ()  # settings that may be None
    _first_run: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, params: ParamsT, defaults: dict[str, Any], process_group: Group) -> None:
        super().__init__(params, defaults)
        self._process_group = process_group
        self._ranks_agree = False
        self.param_groups[0]["run"] = self._new_run()

    @property
    def last_step(self) -> StepReport | None:
        return self._last_step

    @property
    def _run(self) -> dict[str, Any]:
        """The state that belongs to no one parameter. Tools keep it if it lies in a group."""
        return self.param_groups[0]["run"]

    def _new_run(self) -> dict[str, Any]:
        return {"optimizer": self._kind(), "version": STATE_VERSION, **self._first_run}

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        for name, default in self.defaults.items():
            value = param_group.get(name, default)
            if name in self._shared and value != default:
                raise ValueError(
                    f"{name} cannot vary by parameter group, since one solve spans them all; "
                    f"pass it to {type(self).__name__} itself"
                )
            if value is None and name in self._optional:
                continue
            if not isinstance(default, str) and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value!r}")
            if name == "cg_max_iter" and not isinstance(value, int):
                raise ValueError(f"{name} must be a whole number, not {value!r}")
        super().add_param_group(param_group)

    def step(  # type: ignore[override]
        self, closure: Closure | Sequence[Closure] | None = None
    ) -> Tensor:
        """Update the weights, and return the loss before the update.

        Args:
            closure: Runs the forward pass and returns the loss, or `(loss, outputs)`. It does
                not call `backward`. A list of closures are the parts of one batch.
        """
        closures = [closure] if callable(closure) else closure
        if not isinstance(closures, Sequence) or not all(map(callable, closures)):
            raise TypeError(
                f"{type(self).__name__}.step needs a closure that returns the loss, or a list of "
                "them: optimizer.step(lambda: F.cross_entropy(model(x), y))"
            )
        groups = self._trained()
        runner = Runner(list(groups), closures)
        ranks = Ranks(self._process_group, runner.device)
        if not closures and ranks.size == 1:
            raise ValueError("the list of closures is empty; a step needs at least one")
        if ranks.size > 1 and not self._ranks_agree:
            ranks.share(groups)
            self._ranks_agree = True

        with casting(runner.device, None), torch.no_grad():
            loss, self._last_step = self._step(runner, ranks, list(groups.values()))
            report = self.last_step if runner.has_statistics else None
            if report and report.exit_reason is ExitReason.NON_FINITE:
                runner.restore_statistics()
        torch.clear_autocast_cache()  # it holds casts of the old weights
        return torch.as_tensor(loss, dtype=runner.dtype, device=runner.device)

    def _step(
        self, runner: Runner, ranks: Ranks, groups: list[dict[str, Any]]
    ) -> tuple[float | Tensor, StepReport | None]:
        """Take the step. `groups[i]` is the group of `runner.params[i]`."""
        raise NotImplementedError

    def _trained(self) -> dict[Tensor, dict[str, Any]]:
        """Each parameter that is not frozen, with its group."""
        return {p: g for g in self.param_groups for p in g["params"] if p.requires_grad}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        groups, states = state_dict["param_groups"], state_dict["state"]
        # Formats 1 to 3 kept the run's state in any of these places, and their version at the top.
        run = state_dict.get("run", groups[0].get("run", states.get("run", {})))
        kind, version = (state_dict.get(key, run.get(key)) for key in ("optimizer", "version"))
        if kind not in (None, self._kind()) or any(set(self._shared) - g.keys() for g in groups):
            raise ValueError(f"this state was saved by another optimizer than {self._kind()}")
        if (version or 1) > STATE_VERSION:
            raise ValueError(
                f"this state has format version {version}, and this release reads up to "
                f"{STATE_VERSION}; upgrade newtoncg"
            )
        keys = [key for group in groups for key in group["params"]]
        params = [param for group in self.param_groups for param in group["params"]]
        states = {p: states[key] for key, p in zip(keys, params, strict=False) if key in states}
        if any(state.get("second_moment", p).shape != p.shape for p, state in states.items()):
            raise ValueError("this state was saved for parameters of other shapes")
        # PyTorch would cast the state to each parameter's dtype, which loses bits in bfloat16.
        super().load_state_dict({"param_groups": groups, "state": {}})
        for param, state in states.items():
            self.state[param] = _copied(state, param.device)
        self.param_groups[0]["run"] = self._new_run()
        self._load_run(_copied(run, params[0].device), version or 1)

    def _load_run(self, run: dict[str, Any], version: int) -> None:
        self._run.update({key: run[key] for key in self._first_run if key in run})

    def __getstate__(self) -> dict[str, Any]:
        own = ("_last_step", "_process_group", "_ranks_agree")
        return {**super().__getstate__(), **{name: getattr(self, name) for name in own}}

    def _kind(self) -> str:
        """The name of the public class, which a user's subclass shares."""
        ancestors = type(self).__mro__
        return ancestors[ancestors.index(SecondOrderOptimizer) - 1].__name__


def _copied(state: dict[str, Any], device: torch.device) -> dict[str, Any]:
    return {k: v.to(device, copy=True) if torch.is_tensor(v) else v for k, v in state.items()}


def all_finite(*values: Tensor | float) -> bool:
    """Whether no value is NaN or infinite. A sum is the cheapest way to find out."""
    return all(math.isfinite(v.sum() if isinstance(v, Tensor) else v) for v in values)
