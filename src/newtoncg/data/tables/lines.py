"""Formats with one text a line: fastText's, "label, space, text", and bare text."""

import re
from collections.abc import Iterator

from newtoncg.data.names import FASTTEXT_PREFIX
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import Table, peek

# A label is a whole word, apart from a comma that closes it.
_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S*[^\s,;])(?: ?[,;]+(?!\S))?")
_FASTTEXT_COMMA = re.compile(f"[,;](?={FASTTEXT_PREFIX})")


def read_lines(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return every line, even an empty one, as a text."""
    rows = ((number, [line]) for number, line in enumerate(lines, start))
    if options.header:
        next(rows, None)
    return Table(name, ["text"], rows, {"format": "lines"})


def read_fasttext(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return each line's list of `__label__` words, wherever they stand, and its other words."""
    parts = (_FASTTEXT_LABEL.split(_FASTTEXT_COMMA.sub(" ", line)) for line in lines)
    rows = enumerate(([part[1::2], "".join(part[::2]).strip()] for part in parts), start)
    return Table(name, ["label", "text"], rows, {"format": "fasttext"}, own_names=False)


def read_label_text(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return each line's first word and its rest, leaving out a header such as `label text`."""
    top, rows = peek(enumerate(([*line.split(maxsplit=1), "", ""][:2] for line in lines), start), 1)
    if options.header or (options.header is None and top and top[0][1][0].lower() == "label"):
        next(rows, None)
    return Table(name, ["label", "text"], rows, {"format": "label-text"}, own_names=False)
