"""What people call the two columns of a table of translations."""

import locale
import re
from typing import Literal

from newtoncg.data.names import role_of, words_of

Side = Literal["source", "target"]

_SIDES: dict[Side, set[str]] = {
    "source": {"source", "src", "input", "original", "quelle", "原文"},
    "target": {"target", "tgt", "trg", "output", "translation", "reference", "ziel", "译文"},
}
# The names that Python's locales lack, each line after its code.
_OTHER_NAMES = """ar arabic
    bn bengali
    de allemand deu ger
    en anglais eng englisch inglés английский 英文 英語
    es español spa spanisch
    fa persian
    fr fra français französisch
    hi hindi
    id indonesian
    it italienisch
    ja jpn 日本語
    ru rus русский
    sw swahili
    ta tamil
    uk ukrainian
    ur urdu
    vi vietnamese
    zh chinese zho 中文"""
_CODES = {
    **{n.partition("_")[0]: n.partition("_")[0] for n in locale.locale_alias if len(n) > 1},
    **{n: to.partition("_")[0] for n, to in locale.locale_alias.items() if n[2:].isalpha()},
    **{name: line.split()[0] for line in _OTHER_NAMES.splitlines() for name in line.split()},
}
# en-US, English (US)
_REGION = re.compile(r"(?<=^[a-z]{2})[-_]([a-z]{2}|han[st])$|\s*\(.*\)$", re.IGNORECASE)


def language_of(name: str) -> str | None:
    """Return the code of the one language in a name such as `de-AT` or `German text`."""
    codes = {_CODES[word] for word in words_of(_without_region(name)) if word in _CODES}
    return codes.pop() if len(codes) == 1 and is_heading(name) else None


def side_of(name: str) -> Side | None:
    """Return the side that a name such as `src` or `target_text` stands for."""
    return next((side for side, words in _SIDES.items() if words & set(words_of(name))), None)


def is_heading(cell: str) -> bool:
    """Whether a cell is a usual column name, such as `de`, `English text`, `target` or `id`."""
    words = words_of(_without_region(cell))
    usual = all(word in _CODES or side_of(word) or role_of(word) for word in words)
    return usual and 0 < len(words) <= 2 and not cell.endswith((".", "!", "?"))


def _without_region(name: str) -> str:
    return _REGION.sub("", name[:60].strip())
