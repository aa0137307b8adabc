"""`--threshold`, by which a user sets when one label is given."""

from collections.abc import Sequence
from typing import NamedTuple

from newtoncg.errors import InputError
from newtoncg.tasks.options import Option
from newtoncg.tasks.report import some_of

THRESHOLD = Option(
    "threshold",
    str,
    None,
    "LABEL=P, such as spam=0.2: give that label when its probability is at least P, and only then.",
)


class Threshold(NamedTuple):
    column: int
    probability: float


def parse_threshold(given: str | None, labels: Sequence[str]) -> Threshold | None:
    """Read the flag's value. The label may be in another case, if that leaves only one."""
    if given is None:
        return None
    label, equals, number = given.rpartition("=")
    try:
        probability = float(number)
    except ValueError:
        probability = 0.0
    if not (equals and 0 < probability <= 1):
        raise InputError(
            "--threshold must be LABEL=P with P above 0 and at most 1, such as "
            f"{labels[-1][:60]}=0.2, not {given!r}."
        )
    alike = [each for each in labels if each.casefold() == label.strip().casefold()]
    if label not in labels and len(alike) != 1:
        raise InputError(f"--threshold: the model has no label {label!r}, only {some_of(labels)}.")
    return Threshold(labels.index(label if label in labels else alike[0]), probability)
