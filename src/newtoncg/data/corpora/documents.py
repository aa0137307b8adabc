"""A file or a folder of files → running text."""

import mmap
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from newtoncg.data.corpora.folders import TABLES, visible_files
from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.source import decoded, name_of, open_bytes, suffix_of
from newtoncg.data.text.documents import CLOSE, Documents
from newtoncg.errors import InputError

MAX_BYTES = 10_000_000_000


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
            counts[path] += copy.write(CLOSE) if copy.tell() > start else 0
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
