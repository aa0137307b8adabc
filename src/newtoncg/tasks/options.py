"""The flags of `evaluate` and `predict` that belong to some tasks and not to others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from newtoncg.errors import InputError


@dataclass(frozen=True)
class Option:
    """One flag. Tasks may share a name if they agree on its type; each has its own default."""

    name: str
    type: type
    default: Any
    help: str
    least: float | None = None
    most: float = math.inf

    def check(self, value: Any) -> None:
        """Refuse a number that is out of range, or NaN."""
        least, most = self.least, self.most
        if least is None or least <= value <= most:
            return
        limits = f"from {least} to {most}" if most < math.inf else f"at least {least}"
        shown = f"{value:g}" if isinstance(value, float) else value
        raise InputError(f"{flag(self.name)} must be {limits}, not {shown}.")


MISTAKES = Option("mistakes", int, 10, "How many of the worst mistakes to show.", least=0)


def settle(options: Sequence[Option], given: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """Return each option's value, and refuse any other flag, since `owner` has no use for it."""
    known = {option.name: option for option in options}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{flag(name)} does not apply to {owner}.")
        known[name].check(value)
    return {option.name: option.default for option in options} | dict(given)


def flag(name: str) -> str:
    """Spell a setting as the command line does."""
    return "--" + name.replace("_", "-")
