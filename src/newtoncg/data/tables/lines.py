"""Formats with one text a line: fastText's, "label, space, text", and bare text."""

import re
from collections import Counter
from collections.abc import Iterator

from newtoncg.data.names import FASTTEXT_PREFIX
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import Table, peek

SENTENCE_OPENERS = {"the", "i", "this", "what", "how"}

# A label is a whole word, apart from a comma that closes it.
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S*[^\s,;])(?: ?[,;]+(?!\S))?")
_JOINED = re.compile(rf"^({FASTTEXT_PREFIX}[^\s,;]+)[,;](?!{FASTTEXT_PREFIX})(\S+)")
_FASTTEXT_COMMA = re.compile(f"[,;](?={FASTTEXT_PREFIX})")


def read_lines(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return every line, even an empty one, as a text."""
    rows = ((number, [line]) for number, line in enumerate(lines, start))
    if options.header:
        next(rows, None)
    return Table(name, ["text"], rows, {"format": "lines"})


def read_fasttext(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return each line's list of `__label__` words, wherever they stand, and its other words."""
    if not options.format:
        head, lines = peek(lines)
        if _labels_run_into_texts(head):
            lines = (_JOINED.sub(r"\1 \2", line) for line in lines)
    parts = (_FASTTEXT_LABEL.split(_FASTTEXT_COMMA.sub(" ", line)) for line in lines)
    rows = enumerate(([part[1::2], "".join(part[::2]).strip()] for part in parts), start)
    return Table(name, ["label", "text"], rows, {"format": "fasttext"})


def _labels_run_into_texts(lines: list[str]) -> bool:
    """Whether these are lines such as `__label__a,The text`, and not `__label__Food,Drink text`."""
    joined = Counter(match.groups() for match in map(_JOINED.match, lines) if match)
    loners = sum(count == 1 for count in joined.values())
    worded = 20 * loners > joined.total() or any(w.lower() in SENTENCE_OPENERS for _, w in joined)
    return worded and joined.total() >= 0.8 * sum(map(bool, lines))


def read_label_text(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return each line's first word and its rest, leaving out a header such as `label text`."""
    rows = enumerate(([*line.split(maxsplit=1), "", ""][:2] for line in lines), start)
    header = options.header
    data = (
        (number, cells)
        for number, cells in rows
        if number > start or not (cells[0].lower() == "label" if header is None else header)
    )
    return Table(name, ["label", "text"], data, {"format": "label-text"})
