"""Formats with one text a line: fastText's, "label, space, text", and bare text."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from newtoncg.data.names import USUAL_LABELS, is_number
from newtoncg.data.tables.dialect import DELIMITERS
from newtoncg.data.tables.rows import Grid

FASTTEXT_PREFIX = "__label__"

_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}([^\s,;]+)(?: ?[,;](?!{FASTTEXT_PREFIX}))?")
_FASTTEXT_LINE = re.compile(rf"^\s*{FASTTEXT_PREFIX}|\s{FASTTEXT_PREFIX}\S+\s*$")
_CODE = re.compile(r"[^\W_]+([_:][^\W_]+)+")  # card_arrival, NUM:dist
_SENTENCE_OPENERS = {"the", "i", "this", "what", "how"}


def read_lines(lines: Iterator[str], start: int, header: bool) -> Grid:
    """Return every line, even an empty one, as a text."""
    rows = ((number, [line]) for number, line in enumerate(lines, start))
    if header:
        next(rows, None)
    return Grid(rows, {"format": "lines"}, ["text"])


def read_fasttext(lines: Iterator[str], start: int) -> Grid:
    """Return each line's list of `__label__` words, wherever they stand, and its other words."""
    parts = (_FASTTEXT_LABEL.split(line.replace(",__label__", " __label__")) for line in lines)
    rows = enumerate(([part[1::2], "".join(part[::2]).strip()] for part in parts), start)
    return Grid(rows, {"format": "fasttext"}, ["label", "text"])


def read_label_text(lines: Iterator[str], start: int, header: bool | None) -> Grid:
    """Return each line's first word and its rest, leaving out a header such as `label text`."""
    rows = (
        (number, line.split(maxsplit=1))
        for number, line in enumerate(lines, start)
        if number > start
        or not (line.lower().split()[:1] == ["label"] if header is None else header)
    )
    return Grid(rows, {"format": "label-text"}, ["label", "text"])


def is_fasttext(lines: list[str]) -> bool:
    """Whether most lines start or end with a fastText label."""
    marked = sum(FASTTEXT_PREFIX in line and bool(_FASTTEXT_LINE.search(line)) for line in lines)
    return 2 * marked > len(lines)


def starts_with(labels: Collection[str], lines: list[str]) -> bool:
    """Whether nearly every line is one of `labels`, which are in lower case, and then a text."""
    parts = [line.split(maxsplit=1) for line in lines]
    return sum(len(p) == 2 and p[0].casefold() in labels for p in parts) >= 0.9 * len(lines)


def starts_with_labels(lines: list[str]) -> bool:
    """Whether the lines' first words behave like labels, and not like the starts of sentences."""
    words = Counter(line.split(maxsplit=1)[0] for line in lines)

    def mostly(chosen: Iterator[str]) -> bool:
        return 2 * sum(words[word] for word in chosen) > len(lines)

    if mostly(w for w in words if w.casefold() in USUAL_LABELS or _CODE.fullmatch(w)):
        return True
    if mostly(w for w in words if set(w) & set(DELIMITERS)):
        return False
    if _SENTENCE_OPENERS & {word.casefold() for word, count in words.items() if count > 1}:
        return False
    loners = sum(count == 1 for count in words.values())
    if mostly(word for word in words if word.istitle()) and loners > 1:
        return False
    repeats = len(words) < len(lines) or all(is_number(word) for word in words)
    return repeats and loners <= 3 + len(lines) / 20
