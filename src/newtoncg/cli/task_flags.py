"""The flags that belong to one task, in commands that serve both."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from newtoncg.errors import InputError
from newtoncg.training.settings import flag

TargetFlag = Annotated[
    Path | None, Parameter(help="A file whose every line translates the same line of DATA.")
]
BeamFlag = Annotated[
    int | None,
    Parameter(
        validator=validators.Number(gte=1, lte=256),
        help="How many translations the search follows at once: 5 by default, and 1 is greedy.",
    ),
]


def refuse_flags(folder: Path, kind: str, **given: object) -> None:
    """Refuse the first of these flags that was given, since such a model has no use for it."""
    for name, value in given.items():
        if value:
            raise InputError(f"{flag(name)} does not apply to {folder}, which is a {kind}.")
