"""Running text from a file or a folder of files, kept on disk so that it need not fit in memory."""

import mmap
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from newtoncg.data.corpora.folders import TABLES, visible_files
from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.source import decoded, name_of, open_bytes, suffix_of
from newtoncg.errors import InputError

MAX_BYTES = 10_000_000_000
PASSAGE = 2000  # bytes

_CLOSE = b"\xff"  # It follows each document, and UTF-8 never has it.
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
            piece, closed, _ = self.content[start : start + most + 1].partition(_CLOSE)
            if not closed:
                piece = next(match[0] for cut in _CUTS if (match := cut.match(piece)))
            yield Passage(piece.decode(), opens)
            start, opens = start + len(piece) + len(closed), bool(closed)


def read_documents(source: str | Path, options: ReadOptions, *more: str) -> Documents:
    """Read each plain file as one document, and each row of a table as one."""
    roots = [None if each == "-" else Path(each) for each in (source, *more)]
    paths = [p for r in roots for p in (visible_files(r) if r and r.is_dir() else [r])]
    name, counts = " + ".join(map(name_of, roots)), Counter[Path | None]()
    _check_size(name, sum(path.stat().st_size for path in paths if path and path.is_file()))
    with tempfile.TemporaryFile() as copy:
        for path, chunks in ((p, d) for p in paths for d in _documents(p, options, p in roots)):
            start = copy.tell()
            for chunk in chunks:
                copy.write(chunk.encode(errors="replace"))
                _check_size(name, copy.tell())
            counts[path] += copy.write(_CLOSE) if copy.tell() > start else 0
        if not counts.total():
            raise InputError(f"{name} holds no text.")
        copy.flush()
        content = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    return Documents(name, counts.total(), [name_of(p) for p in paths if not counts[p]], content)


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is past the limit of {MAX_BYTES // 10**9} GB. Give a part of it.")


def _documents(path: Path | None, options: ReadOptions, named: bool) -> Iterator[Iterable[str]]:
    table = (
        options.format or options.text_column or suffix_of(path) in [*TABLES, *[".json"] * named]
    )
    if table and options.format != "lines":
        yield from ([f"{item.text}\n"] for item in read_inputs(path, options).items if item.text)
    else:
        yield _chunks(path, options.encoding)


def _chunks(path: Path | None, encoding: str) -> Iterator[str]:
    """Yield a file's text, however long its lines are and whether or not the last has an end."""
    with open_bytes(path) as file:
        pieces = decoded(file, name_of(path), encoding)
        while chunk := "".join(islice(pieces, 50)):
            if "\0" in chunk:
                raise InputError(f"{name_of(path)} has NUL bytes, so it is not {encoding} text.")
            yield chunk.replace("\r\n", "\n").replace("\r", "\n")
