"""The flags of `evaluate` and `predict` that belong to some tasks and not to others."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Option:
    """One flag. Tasks may share a name if they agree on its type; each has its own default."""

    name: str
    type: type
    default: Any
    help: str
    least: float | None = None
    most: float | None = None

    def check(self, value: Any) -> None:
        """Refuse a number that is out of range, or NaN."""
        least, most = self.least, self.most
        if (least is None or value >= least) and (most is None or value <= most):
            return
        if least is not None and most is not None:
            limits = f"from {least} to {most}"
        else:
            limits = f"at least {least}" if most is None else f"at most {most}"
        shown = f"{value:g}" if isinstance(value, float) else value
        raise InputError(f"{flag(self.name)} must be {limits}, not {shown}.")


MISTAKES = Option("mistakes", int, 10, "How many of the worst mistakes to show.", least=0)


class Usual(NamedTuple):
    """A flag given at its default. Released versions took that from any model, so it only warns."""

    value: Any


def settle(options: Sequence[Option], given: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """Return each option's value, and refuse any other flag, since `owner` has no use for it."""
    known = {option.name: option for option in options}
    changed = {name: value for name, value in given.items() if not isinstance(value, Usual)}
    for name in sorted(given.keys() - changed.keys() - known.keys()):
        logger.warning("%s has no effect on %s.", flag(name), owner)
    for name, value in changed.items():
        if name not in known:
            raise InputError(f"{flag(name)} does not apply to {owner}.")
        known[name].check(value)
    return {option.name: option.default for option in options} | changed


def flag(name: str) -> str:
    """Spell a setting as the command line does."""
    return "--" + name.replace("_", "-")
