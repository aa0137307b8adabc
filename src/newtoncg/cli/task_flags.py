"""The flags that belong to one task, in commands that serve both."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from newtoncg.errors import InputError
from newtoncg.training.settings import flag

TargetFlag = Annotated[
    Path | None,
    Parameter(help="A file that translates DATA line by line. It implies the task translate."),
]
BeamFlag = Annotated[
    int | None,
    Parameter(
        validator=validators.Number(gte=1, lte=256),
        help="How many translations the search follows at once: 5 by default, and 1 is greedy.",
    ),
]


def with_implied_task(tokens: Sequence[str]) -> list[str]:
    """Let `--target` imply `--task translate`. The other defaults follow as flags are parsed."""
    flags = {token.partition("=")[0] for token in tokens}
    if "--target" in flags and "--task" not in flags and tokens[0] in ("train", "compare"):
        return [tokens[0], "--task", "translate", *tokens[1:]]
    return list(tokens)


def refuse_flags(folder: Path, kind: str, **given: object) -> None:
    """Refuse the first of these flags that was given, since such a model has no use for it."""
    for name, value in given.items():
        if value:
            raise InputError(f"{flag(name)} does not apply to {folder}, which is a {kind}.")
