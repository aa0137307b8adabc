"""Cutting text into the words that a tagger reads.

Training files are cut again by the same rule as raw text, so a model meets only one kind of word.
Saved models depend on the rule: nothing here may change how a text is cut.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import groupby

from newtoncg.data.text.cleaning import clean_text

Bounds = tuple[int, int]  # the first character, and the one after the last

# Scripts in which a name need not end at a space: those of Thailand, Laos, Tibet, Myanmar,
# Cambodia, China, Japan and Korea.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff"
)
_JOINERS = "\xad\u200c\u200d\u1160-\u11ff\U0001f3fb-\U0001f3ff"  # They count as marks.
_LETTER, _MARK = rf"[\p{{L}}\p{{N}}&&[^{_UNSPACED}]]", rf"[\p{{M}}{_JOINERS}]"
WORD = rf"{_LETTER}(?:{_LETTER}|{_MARK})*|[^\s\x00\u200b\ufeff▁]{_MARK}*"
"""What `cut` finds, in the syntax of `tokenizers`. To SentencePiece, ▁ is a space."""
QUOTES = {**dict.fromkeys("\u2018\u2019\u02bc", "'"), **dict.fromkeys("\u201c\u201d", '"')}


def cut(text: str) -> list[Bounds]:
    """Find each run of letters and digits, and each other visible character, with their marks."""
    return [match.span() for match in _word().finditer(text)]


def spell(text: str, bounds: Sequence[Bounds]) -> list[str]:
    """Return these words as a model sees them."""
    words = [text[start:end] for start, end in bounds]
    return words if text.isascii() else [clean_text(word) for word in words]


def outline(word: str) -> str:
    """Return a word's kinds of character: `Xxxx00` for `Oslo42`."""
    return "".join(
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word
    )


def shape(word: str) -> str:
    """Return the outline without repeats: `Xx0` for `Oslo42`."""
    return "".join(kind for kind, _ in groupby(outline(word)))


@cache
def _word() -> re.Pattern[str]:
    """Python's `\\w` leaves out accents and the vowel signs of Indic scripts."""
    marks = "".join(c for c in map(chr, range(2**16)) if unicodedata.category(c)[0] == "M")
    mark = f"[{marks}{_JOINERS}]"
    letter = rf"[^\W_{_UNSPACED}]"
    return re.compile(rf"{letter}(?:{letter}|{mark})*+|[^\s\0\u200b\ufeff]{mark}*+")
