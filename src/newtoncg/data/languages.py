"""What people call the two columns of a table of translations."""

import locale
import re
from typing import Literal

from newtoncg.data.names import role_of

Side = Literal["source", "target"]

_SIDES: dict[Side, set[str]] = {
    "source": {"source", "src", "input", "original", "quelle", "原文"},
    "target": {"target", "tgt", "trg", "output", "translation", "reference", "ziel", "译文"},
}
_OTHER_LANGUAGES = """arabic bengali chinese hindi indonesian persian swahili tamil ukrainian urdu
    vietnamese englisch französisch italienisch spanisch allemand anglais français español inglés
    deu eng fra ger jpn rus spa zho 中文 英文 日本語 英語 русский английский"""
_LANGUAGES = {
    *(name.partition("_")[0] for name in locale.locale_alias if len(name) > 1),
    *_OTHER_LANGUAGES.split(),
}


def side_of(name: str) -> Side | None:
    """Return the side that a name such as `src` or `target_text` stands for."""
    return next((side for side, words in _SIDES.items() if words & set(_words(name))), None)


def is_heading(cell: str) -> bool:
    """Whether a cell is a usual column name, such as `de`, `English text`, `target` or `id`."""
    words = _words(cell)
    usual = all(word in _LANGUAGES or side_of(word) or role_of(word) for word in words)
    return usual and 0 < len(words) <= 2 and not cell.endswith((".", "!", "?"))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name[:60].casefold())
