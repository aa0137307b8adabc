"""What the three optimizers share: arguments, stored state, and the frame around a step."""

import copy
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from newtoncg.optim.curvature.tracing.runner import Closure, Runner
from newtoncg.optim.devices import Casting
from newtoncg.optim.ranks import Group, Ranks
from newtoncg.optim.report import ExitReason, StepReport

STATE_VERSION = 3


class SecondOrderOptimizer(Optimizer):
    """An optimizer that differentiates its closure itself."""

    last_step: StepReport | None
    # Settings of the solve, which spans all groups. They are stored in each group all the same,
    # because that is what `state_dict` saves.
    _shared: ClassVar[tuple[str, ...]] = ()
    _optional: ClassVar[tuple[str, ...]] = ()  # settings that may be None

    def __init__(self, params: ParamsT, defaults: dict[str, Any], process_group: Group) -> None:
        super().__init__(params, defaults)
        self.last_step = None
        self._process_group = process_group
        self._ranks_agree = False
        self._run: dict[str, Any] = {}  # the state that belongs to no one parameter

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
        if not self._ranks_agree:
            ranks.share(groups)
            self._ranks_agree = ranks.size > 1

        with Casting(runner.device.type).applied(), torch.no_grad():
            loss, self.last_step = self._step(runner, ranks, list(groups.values()))
            if self.last_step.exit_reason is ExitReason.NON_FINITE:
                runner.restore_statistics()
        torch.clear_autocast_cache()  # it holds casts of the old weights
        return torch.tensor(loss, dtype=runner.dtype, device=runner.device)

    def _step(
        self, runner: Runner, ranks: Ranks, groups: list[dict[str, Any]]
    ) -> tuple[float, StepReport]:
        """Take the step. `groups[i]` is the group of `runner.params[i]`."""
        raise NotImplementedError

    @property
    def _needs_closure(self) -> bool:
        return True

    def _trained(self) -> dict[Tensor, dict[str, Any]]:
        """Each parameter that is not frozen, with its group."""
        return {p: g for g in self.param_groups for p in g["params"] if p.requires_grad}

    def state_dict(self) -> dict[str, Any]:
        own = {"run": self._saved_run(), "optimizer": self._kind(), "version": STATE_VERSION}
        return super().state_dict() | own

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict.get("optimizer", self._kind()) != self._kind() or any(
            set(self._shared) - group.keys() for group in state_dict["param_groups"]
        ):
            raise ValueError(f"this state was saved by another optimizer than {self._kind()}")
        if state_dict.get("version", STATE_VERSION) > STATE_VERSION:
            raise ValueError(
                f"this state has format version {state_dict['version']}, and this release reads "
                f"up to {STATE_VERSION}; upgrade newtoncg"
            )
        keys = [key for group in state_dict["param_groups"] for key in group["params"]]
        params = [param for group in self.param_groups for param in group["params"]]
        states = {p: state_dict["state"].get(key) for key, p in zip(keys, params, strict=False)}
        if any((s or {}).get("second_moment", p).shape != p.shape for p, s in states.items()):
            raise ValueError("this state was saved for parameters of other shapes")
        # PyTorch would cast the state to each parameter's dtype, which loses bits in bfloat16.
        super().load_state_dict({**state_dict, "state": {}})
        # Formats 1 and 2 kept the run's state in one of these two places.
        earlier = self.param_groups[0].pop("run", state_dict["state"].get("run", {}))
        for param, state in states.items():
            for name, value in (state or {}).items():
                moved = value.to(param.device, copy=True) if torch.is_tensor(value) else value
                self.state[param][name] = moved
        self._load_run(copy.deepcopy(state_dict.get("run", earlier)), "run" in state_dict)

    def _saved_run(self) -> dict[str, Any]:
        return dict(self._run)

    def _load_run(self, values: dict[str, Any], current: bool) -> None:
        """Unless they are `current`, the values are those of an earlier format."""
        self._run = values

    def __getstate__(self) -> dict[str, Any]:
        own = ("last_step", "_process_group", "_ranks_agree", "_run")
        return {**super().__getstate__(), **{name: getattr(self, name) for name in own}}

    def _kind(self) -> str:
        """The name of the public class, which a user's subclass shares."""
        ancestors = type(self).__mro__
        return ancestors[ancestors.index(SecondOrderOptimizer) - 1].__name__


def all_finite(*values: Tensor | float) -> bool:
    """Whether no value is NaN or infinite. A sum is the cheapest way to find out."""
    return all(math.isfinite(v.sum() if isinstance(v, Tensor) else v) for v in values)
