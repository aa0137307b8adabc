"""Cut texts into word and character n-grams, a chunk of code points at a time.

An n-gram is known by a 48-bit hash, so Python never holds it as a string and counting is a sort.
Saved models store these keys: nothing here may change what key a text gets.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

ROW_BITS = 16  # A key leaves its low bits free for the number of its text within the chunk.
ROW_MASK = np.uint64(2**ROW_BITS - 1)
_BASE = 0x9E3779B97F4A7C15  # Odd, so that it has an inverse modulo 2**64.
_JOINERS = "\u200c\u200d"  # They sit inside Persian and Indic words, and inside emoji.
_SPACE, _LETTER, _MARK, _ALONE = range(4)
_WORD = re.compile(f"{_LETTER}[{_LETTER}{_MARK}]*|{_ALONE}{_MARK}*")  # In a text spelled as kinds.
_ASCII_WORD = re.compile("[a-z0-9]+|[^ ]")
# NumPy is quicker to take an array of no dimensions than a scalar.
_FACTOR, _HALF, _KEY_MASK = (np.array(number, np.uint64) for number in (_BASE, 32, ~ROW_MASK))
_ONES = np.ones(1, np.uint64)


@dataclass(frozen=True)
class Spans:
    """Stretches of a chunk's joined texts, each with its key and the number of its text."""

    keys: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


def normalize(text: str) -> str:
    """Fold case, Unicode forms and white space, and put a space at each end to mark the edges."""
    folded = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    return f" {folded} " if folded else ""


def cut(texts: Sequence[str], unit: str, longest: int) -> Iterator[Spans]:
    """Yield the 1-grams, then the 2-grams and so on, of at most 2**ROW_BITS normalized texts.

    A character n-gram stays within a word: it may hold a space only at its ends.
    """
    codes = _codes("".join(texts))
    rows = np.repeat(np.arange(len(texts), dtype=np.uint16), [len(text) for text in texts])
    values, starts, stops = _UNITS[unit](codes)
    rows = rows[starts]
    keys, unbroken = _scramble(values), np.ones(len(values), dtype=bool)
    for extra in range(longest):
        if extra:
            keys, unbroken = _scramble(keys[:-1] + values[extra:]), unbroken[:-1]
        if extra > 1:
            unbroken &= codes[starts[extra - 1 : -1]] != ord(" ")
        first, last = slice(len(keys)), slice(extra, None)
        inside = unbroken & (rows[first] == rows[last])
        yield Spans(
            keys[inside] & ~ROW_MASK, rows[last][inside], starts[first][inside], stops[last][inside]
        )


def keys_of(text: str, longest: int) -> np.ndarray:
    """Return the keys that `cut` gives one short text in both units, and others that it does not.

    The others, such as those of character n-grams that cross a space, are in no vocabulary. They
    cost less to look up than to leave out. That needs a clean text: NUL, as a word, hashes to 0.
    """
    words = np.frombuffer(b"".join(map(_word_value, _split(text))), "<u8")
    values = np.concatenate([words, _codes(text) + _ONES])
    levels = [_scramble(values)]
    for extra in range(1, longest):
        levels.append(_scramble(levels[-1][:-1] + values[extra:]))
    return np.concatenate(levels) & _KEY_MASK


def _split(text: str) -> list[str]:
    """Spell out the words that `_words` finds."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    kinds = "".join(map(str, map(_kind, text)))
    return [text[word.start() : word.end()] for word in _WORD.finditer(kinds)]


@lru_cache(2**13)
def _word_value(word: str) -> bytes:
    """Hash one word as `_words` does."""
    value = 0
    for character in reversed(word):
        value = (value * _BASE + ord(character)) % 2**64
    value = value * _BASE % 2**64
    return ((value ^ (value >> 32)) * _BASE % 2**64).to_bytes(8, "little")


def _codes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")


def _characters(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    edges = np.arange(len(codes) + 1, dtype=np.int32)
    return codes + np.uint64(1), edges[:-1], edges[1:]


def _words(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find runs of letters and digits; a symbol or an ideograph is a word alone."""
    kinds = _kinds(codes)
    bases = np.flatnonzero(kinds != _MARK)  # A combining mark stays with what it follows.
    kinds = kinds[bases]
    edges = np.flatnonzero((kinds[:-1] != _LETTER) | (kinds[1:] != _LETTER)) + 1
    words = np.flatnonzero(kinds[edges[:-1]] != _SPACE)
    starts, stops = bases[edges[words]], bases[edges[words + 1]]
    # A polynomial hash of any span is a difference of running sums, shifted back to its start.
    sums = np.cumsum(codes * _powers(_BASE, len(codes)))
    shifts = _powers(pow(_BASE, -1, 2**64), len(codes))[starts]
    return _scramble((sums[stops - 1] - sums[starts - 1]) * shifts), starts, stops


def _kinds(codes: np.ndarray) -> np.ndarray:
    """Classify every code point, asking Python once for each distinct one."""
    counts = np.bincount(codes)
    table = np.zeros(len(counts), dtype=np.uint8)
    present = np.flatnonzero(counts)
    table[present] = [_kind(chr(code)) for code in present.tolist()]
    return table.take(codes)


@cache
def _kind(character: str) -> int:
    if character == " ":
        return _SPACE
    if unicodedata.category(character).startswith("M") or character in _JOINERS:
        return _MARK
    unspaced = unicodedata.name(character, "").startswith(("CJK", "HIRAGANA", "KATAKANA"))
    return _LETTER if character.isalnum() and not unspaced else _ALONE


def _powers(base: int, count: int) -> np.ndarray:
    return np.cumprod(np.full(count, base, dtype=np.uint64))


def _scramble(values: np.ndarray) -> np.ndarray:
    """Spread every bit over all 64, one to one."""
    values = values * _FACTOR
    values ^= values >> _HALF
    values *= _FACTOR
    return values


_UNITS: dict[str, Callable] = {"word": _words, "character": _characters}
