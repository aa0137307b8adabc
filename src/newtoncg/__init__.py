"""Newton-CG for text models. The exports load on first use, so importing this is free."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from newtoncg.optim.classic import ClassicNewtonCG
    from newtoncg.optim.full_batch import FullBatchNewtonCG
    from newtoncg.optim.newton_cg import NewtonCG
    from newtoncg.tasks.saved import load

__all__ = ["ClassicNewtonCG", "FullBatchNewtonCG", "NewtonCG", "load"]

_HOMES = {
    "ClassicNewtonCG": "optim.classic",
    "FullBatchNewtonCG": "optim.full_batch",
    "NewtonCG": "optim.newton_cg",
    "load": "tasks.saved",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'newtoncg' has no attribute {name!r}")
    return getattr(import_module(f"newtoncg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
