"""Cells → numbers, with a point or a comma before the decimals."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from newtoncg.data.limits import MAX_MAGNITUDE
from newtoncg.errors import InputError

_DRESSING = re.compile(r"^'|(?<![\d.,])[$€£¥]\s*|\s*[$€£¥]$")
_FULL_WIDTH = re.compile("[\uff01-\uff5e]+")
_GAP = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")  # between thousands
_FEW_DECIMALS = re.compile(r"\D*\d*[.,]\d{,2}\D*")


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


def read_numbers(
    cells: Sequence[str | float], place: Callable[[int], str], delimiter: str | None = None
) -> list[float]:
    """Read numbers, and texts that all have `readings`. `place` names a cell's row."""
    options = [readings(c) if isinstance(c, str) else {".": c, ",": c} for c in cells]
    spelled = list(zip((str(c).replace("\uff05", "%") for c in cells), options, strict=True))
    mark, values = _decimal_mark(spelled, delimiter), []
    percent = next((cell for cell, _ in spelled if "%" in cell), None)
    for index, (cell, option) in enumerate(spelled):
        meant = sorted({option[mark]} if mark in option else set(option.values()))
        if len(meant) > 1:
            raise InputError(
                f"{place(index)}: {cell!r} could be {meant[0]:g} or {meant[1]:g}. Write the "
                "numbers without separators between thousands, or one of them with four decimals."
            )
        if percent and meant[0] and "%" not in cell:
            raise InputError(
                f"{place(index)}: {cell[:40]!r} stands beside percentages such as {percent!r}, so "
                "it may be one too. Write every number with %, or none."
            )
        if abs(meant[0]) > MAX_MAGNITUDE:
            raise InputError(
                f"{place(index)}: {cell[:40]!r} is past the limit of ±{MAX_MAGNITUDE:g}. "
                "Correct it, or train on logarithms."
            )
        values.append(meant[0])
    return values


def _decimal_mark(cells: list[tuple[str, dict[str, float]]], delimiter: str | None) -> str:
    """Return the mark before the decimals, or nothing if a cell such as `1.234` stays in doubt.

    `0.125` and `1,234.5` settle it. Cells such as `12.5` may be strays, so they must outnumber the
    signs of thousands: whole numbers such as `993`, and last zeros as in `25.650`.
    """
    doubtful = [cell for cell, option in cells if len(set(option.values())) > 1]
    proofs = [(cell, *option) for cell, option in cells if len(option) == 1]
    wholes = [abs(o["."]) for cell, o in cells if len(o) == 2 and not re.search("[.,]", cell)]
    large = sum(whole >= 10 for whole in wholes)
    if not proofs:
        mark = "," if delimiter == ";" else "." if delimiter == "," or wholes else ""
        return mark if not large and all(mark in cell for cell in doubtful) else ""
    mark, *others = {its for _, its in proofs}
    signs = large + sum(bool(re.search(r"0\D*$", cell)) for cell in doubtful)
    sure = len(proofs) > signs or not all(_FEW_DECIMALS.fullmatch(cell) for cell, _ in proofs)
    return mark if not others and (sure or all(mark not in cell for cell in doubtful)) else ""
