"""Running text, kept on disk so that it need not fit in memory."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

PASSAGE = 2000  # bytes

CLOSE = b"\xff"  # It follows each document, and UTF-8 never has it.
# Tokenizers part a text before a lone space, so a cut there changes no token. Without one, cut
# before any white space, or else between two characters.
_ENDS = rb"\S(?= \S)", rb"\S(?=\s)", rb".(?=[^\x80-\xbf])"
_CUTS = [re.compile(rb"(?s).*" + end) for end in _ENDS]


class Passage(NamedTuple):
    """A piece of a document, and whether it is the first."""

    text: str
    opens: bool


@dataclass(frozen=True)
class Documents:
    """Texts in UTF-8, with LF for every line end. `empty` names the files that had none."""

    name: str
    count: int
    empty: list[str]
    content: mmap.mmap

    @property
    def size(self) -> int:
        """The bytes of all the texts."""
        return len(self.content) - self.count

    def passages(self, most: int = PASSAGE) -> Iterator[Passage]:
        """Yield all the text, in pieces of at most this many bytes, which must be 4 or more."""
        start, opens = 0, True
        while start < len(self.content):
            piece, closed, _ = self.content[start : start + most + 1].partition(CLOSE)
            if not closed:
                piece = next(match[0] for cut in _CUTS if (match := cut.match(piece)))
            yield Passage(piece.decode(), opens)
            start, opens = start + len(piece) + len(closed), bool(closed)
