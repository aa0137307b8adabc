"""Finding out by trial how an optimizer wants to be stepped, since no interface tells."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch

from newtoncg.errors import InputError
from newtoncg.optim.base import SecondOrderOptimizer
from newtoncg.training.optimizers import find_optimizer, is_imported, make_optimizer, take_step

_STEPS = 12  # Some optimizers renew their curvature only at every tenth step.


@dataclass(frozen=True)
class Stepping:
    """What an optimizer expects of the loop.

    Attributes:
        first_order: It is handed a gradient, which can be clipped.
        gradient_first: That must be there before `step`, which may ignore its closure or take none.
        create_graph: It differentiates the gradient again.
    """

    first_order: bool = True
    gradient_first: bool = False
    create_graph: bool = False


def find_stepping(name: str, lr: float | None) -> Stepping:
    """Return the cheapest stepping with which a tiny model trains, or raise the last error."""
    if isinstance(make_optimizer(torch.nn.Linear(3, 3), name, lr), SecondOrderOptimizer):
        return Stepping(first_order=False)
    for stepping in Stepping(), Stepping(gradient_first=True), Stepping(create_graph=True):
        with suppress(Exception):
            return _tried(name, lr, stepping)
    return _tried(name, lr, Stepping(gradient_first=True, create_graph=True))


def build_optimizer(
    steppings: Mapping[str, Stepping], model: torch.nn.Module, name: str, lr: float | None
) -> torch.optim.Optimizer:
    """Make an optimizer whose `step` calls its closure, as the loop expects."""
    optimizer = make_optimizer(model, name, lr)
    if steppings[name].gradient_first:
        step = optimizer.step
        takes_closure = "closure" in inspect.signature(step).parameters

        def after_gradient(closure: Callable[[], Any]) -> Any:
            closure()
            return step(closure) if takes_closure else step()

        optimizer.step = after_gradient  # type: ignore[assignment]
    return optimizer


def build_guarded(
    steppings: Mapping[str, Stepping], model: torch.nn.Module, name: str, lr: float | None
) -> torch.optim.Optimizer:
    """The same, but an imported optimizer that fails on the real model counts as bad input."""
    if not is_imported(name):
        return build_optimizer(steppings, model, name, lr)
    with _blaming(name):
        optimizer = build_optimizer(steppings, model, name, lr)
    optimizer.step = _blaming(name)(optimizer.step)  # type: ignore[method-assign]
    return optimizer


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, torch.linalg.LinAlgError):
        raise
    except Exception as error:
        source = inspect.getfile(find_optimizer(name))
        own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == source]
        place = f" at {source}, line {own[-1].lineno}," if own else ""
        raise InputError(
            f"--optimizer {name} failed{place} with {type(error).__name__}: {error}\n"
            "Mend it or leave it out, and repeat the command. Finished runs are kept."
        ) from error


def _tried(name: str, lr: float | None, stepping: Stepping) -> Stepping:
    model = torch.nn.Linear(3, 3)
    optimizer = build_optimizer({name: stepping}, model, name, lr)

    def loss() -> torch.Tensor:
        return torch.nn.functional.cross_entropy(model(torch.eye(3)), torch.arange(3))

    with suppress(torch.linalg.LinAlgError):  # It diverges at this rate, which is a result.
        for _ in range(_STEPS):
            take_step(optimizer, loss, 1.0, None, stepping.create_graph)
    return stepping
