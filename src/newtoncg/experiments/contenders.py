"""From what a user types after `--optimizer` to optimizers that are known to work."""

import hashlib
import inspect
import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from newtoncg.errors import InputError
from newtoncg.experiments.stepping import Stepping, find_stepping
from newtoncg.training.optimizers import find_optimizer, is_imported

_LINK = re.compile(r":(\d*\.?\d+)\s*\+")  # The `:2+` of `adam:2+newton-cg`.
_SYNTAX = "Repeat --optimizer for each. A rate is adam@0.001, and a chain is adam:2+newton-cg."
_USUAL_RATE = 1e-3  # Where a search starts for a class that names no default.
_MAX_RATE = 1e30  # Much more overflows as PyTorch converts a step's size to 32 bits.


@dataclass(frozen=True, kw_only=True)
class Link:
    """One optimizer of a contender.

    Attributes:
        optimizer: Its name or import path.
        epochs: Its share of a chain. The last link has None, and takes the rest.
        lr: The rate that was given or else its default; None if it takes no rate.
        searched: Whether other rates should be tried.
        stepping: How to step it.
        code: A checksum of the file that defines an imported class.
    """

    optimizer: str
    epochs: float | None
    lr: float | None
    searched: bool
    stepping: Stepping
    code: str | None


def read_contender(text: str) -> list[Link]:
    """Read `NAME[@RATE]`, or a chain of those joined by `:EPOCHS+`, and try each optimizer out."""
    parts = _LINK.split(text)
    shares = [float(epochs) for epochs in parts[1::2]]
    try:
        if 0 in shares:
            raise InputError("A part of a chain needs more than 0 epochs.")
        return [_link(*pair) for pair in zip(parts[::2], [*shares, None], strict=True)]
    except InputError as error:
        raise InputError(f"--optimizer {text}: {error}\n{_SYNTAX}") from error
    except Exception as error:  # An imported module or class is the user's input.
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"--optimizer {text} failed in a trial, with {cause}") from error


def checked_rate(rate: str | float) -> float:
    """Return a rate as a number, if it is one that an optimizer can take."""
    try:
        number = float(rate)
    except ValueError:
        number = math.nan
    if not 0 < number <= _MAX_RATE:
        raise InputError(f"A rate must be above 0 and at most {_MAX_RATE:g}, not {rate!r}.")
    return number


def _link(text: str, epochs: float | None) -> Link:
    name, fixed, rate = text.strip().partition("@")
    imported = is_imported(name)
    if imported and (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # Last, so that no file here can take a library's place.
    lr = checked_rate(rate) if fixed else _default_rate(name)
    stepping = find_stepping(name, lr)
    code = Path(inspect.getfile(find_optimizer(name))).read_bytes() if imported else None
    return Link(
        optimizer=name,
        epochs=epochs,
        lr=lr,
        searched=stepping.first_order and not fixed and lr is not None,
        stepping=stepping,
        code=None if code is None else hashlib.sha256(code).hexdigest(),
    )


def _default_rate(name: str) -> float | None:
    parameters = inspect.signature(find_optimizer(name)).parameters
    if "lr" in parameters:
        default = parameters["lr"].default
        return float(default) if isinstance(default, int | float) and default > 0 else _USUAL_RATE
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return _USUAL_RATE if passes_on else None
