"""Cells → numbers, with a point or a comma before the decimals."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from newtoncg.data.limits import MAX_MAGNITUDE
from newtoncg.errors import InputError

_DRESSING = re.compile(r"^'|(?<![\d.,])[$€£¥]\s*|\s*[$€£¥]$")
_FULL_WIDTH = re.compile("[\uff01-\uff5e]+")
_GAP = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")  # between thousands


def _form(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+"
    digits = rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"([-+]?{digits}(?:[eE][-+]?\d+)?)\s*(%?)")


_FORMS = {".": (_form(".", ","), ","), ",": (_form(",", "."), ".")}


def readings(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark that it allows. `45%` is 0.45."""
    if not cell.isascii():  # Full-width forms only: `10²` is not 102.
        cell = _FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), cell)
    cell = _GAP.sub("", _DRESSING.sub("", cell.strip().replace("\u2212", "-")))
    return {
        mark: float(match[1].replace(group, "").replace(mark, ".")) / (100 if match[2] else 1)
        for mark, (form, group) in _FORMS.items()
        if (match := form.fullmatch(cell))
    }


def read_numbers(cells: Sequence[str], place: Callable[[int], str]) -> list[float]:
    """Read cells that all have `readings`. Those that allow one mark decide for the others.

    With no such cell, `1,234` is refused, and so is `1.234` beside a whole number such as `993`.
    Otherwise it has decimals. `place` names a cell's row.
    """
    options = [readings(cell) for cell in cells]
    proven = {mark for option in options if len(option) == 1 for mark in option}
    wholes = (abs(o["."]) for o in options if len(o) == 2 and o["."] == o[","])
    may_group = max(wholes, default=0) >= 10
    values = []
    for index, (cell, option) in enumerate(zip(cells, options, strict=True)):
        meant = set(option.values())
        if len(meant) > 1 and (len(proven) == 1 or ("." in cell and not (proven or may_group))):
            meant = {option[min(proven, default=".")]}
        if len(meant) > 1:
            raise InputError(
                f"{place(index)}: {cell!r} could be {min(meant):g} or {max(meant):g}. Write the "
                "numbers without separators between thousands, or one of them with four decimals."
            )
        values.append(meant.pop())
        if abs(values[-1]) > MAX_MAGNITUDE:
            raise InputError(
                f"{place(index)}: {cell[:40]!r} is past the limit of ±{MAX_MAGNITUDE:g}. "
                "Correct it, or train on logarithms."
            )
    return values
