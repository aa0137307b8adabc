"""GloVe, fastText and word2vec files as a stream of words, in memory that does not grow."""

import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO

import numpy as np

from newtoncg.errors import InputError

log = logging.getLogger(__name__)

MAX_DIMENSIONS = 16_384
MAX_LINE = 2**20

Entry = tuple[str, Callable[[], np.ndarray]]
"""A word, and a function that gives its vector: most are never needed, and parsing is the cost."""

_FORMATS = "expected GloVe, fastText .vec or word2vec vectors"
_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_HEADER = re.compile(r"([0-9]{1,12}) +([0-9]{1,12})")
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|nan|-?inf", re.IGNORECASE)
_NOT_TEXT = re.compile(rb"[^\t\n\r -~]")
_COORDINATE_IN_WORD = re.compile(r" -?[0-9]*\.[0-9]{3}")


def is_vector_file(path: Path) -> bool:
    """Say whether the path names a file, on disk or inside a zip archive."""
    return _on_disk(path).is_file()


def read_vectors(path: Path, encoding: str = "utf-8") -> Iterator[Entry]:
    """Yield every word of the file in order. The content, not the name, gives the format."""
    with _opened(path) as file:
        head = file.read(MAX_LINE)
        file.seek(0)
        if head.startswith(_FASTTEXT_MODEL):
            raise InputError(f"{path}: this is a whole fastText model; use its .vec file.")
        entries = _binary_entries if _is_binary(head) else _text_entries
        words = 0
        for words, entry in enumerate(entries(file, path, encoding), 1):
            yield entry
            if words % 500_000 == 0:
                log.info("%s: read %s words", path, f"{words:,}")
    if not words:
        raise InputError(f"{path}: the file holds no vectors; {_FORMATS}.")


def _on_disk(path: Path) -> Path:
    return next((parent for parent in path.parents if parent.is_file()), path)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain or gzip file, or a member of a zip archive."""
    if not is_vector_file(path):
        cause = "not a regular file" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}; {_FORMATS}.")
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(_on_disk(path).open("rb"))
        magic = file.read(4)
        file.seek(0)
        try:
            if magic == b"PK\x03\x04":
                archive = stack.enter_context(zipfile.ZipFile(file))
                file = stack.enter_context(archive.open(_member(archive, path)))
            elif not path.exists():
                raise InputError(f"{path}: no such file.")
            elif magic.startswith(b"\x1f\x8b"):
                file = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=file), MAX_LINE))
            yield file
        except (
            EOFError,
            NotImplementedError,
            gzip.BadGzipFile,
            zipfile.BadZipFile,
            zlib.error,
        ) as e:
            raise InputError(f"{path}: cannot unpack it ({e}); download or pack it again.") from e


def _member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    """Find the member that the path names, or else the only one that is not hidden or a note."""
    outer = _on_disk(path)
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and not Path(member.filename).name.upper().startswith((".", "README", "LICEN"))
    ]
    chosen = [member for member in members if path in (outer, outer / member.filename)]
    if len(chosen) != 1:
        choices = ", ".join(str(outer / member.filename) for member in members[:10])
        raise InputError(f"{path}: name one file in the archive: {choices or 'it has none'}.")
    if chosen[0].flag_bits & 1:
        raise InputError(f"{path}: the archive needs a password; unpack it first.")
    return chosen[0]


def _is_binary(head: bytes) -> bool:
    """Text can start with "count dimensions" too, but its first vector is spelled out."""
    first, _, rest = head.partition(b"\n")
    if not (header := _HEADER.fullmatch(first.decode("latin-1").strip())):
        return False
    dimensions = int(header[2])
    line = rest.lstrip().partition(b"\n")[0].decode("latin-1")
    vector = rest.partition(b" ")[2][: 4 * dimensions]
    return _trailing_numbers(line) < min(dimensions, 2) and bool(_NOT_TEXT.search(vector))


def _binary_entries(file: IO[bytes], path: Path, encoding: str) -> Iterator[Entry]:
    promised, dimensions = map(int, file.readline().split())
    _check_dimensions(dimensions, path)
    records = re.compile(rb"\n?([^ ]{0,4096}) (.{%d})" % (4 * dimensions), re.DOTALL)
    rest, found, undecodable = b"", 0, 0
    while block := file.read(MAX_LINE):
        rest, position = rest + block, 0
        while record := records.match(rest, position):
            position, found = record.end(), found + 1
            try:
                word = record[1].decode(encoding)
            except UnicodeDecodeError:  # word2vec cuts long words in the middle of a character.
                undecodable += 1
                continue
            yield word, partial(_unpacked, record[2], path, found)
        rest = rest[position:]
        if len(rest) > MAX_LINE:
            break
    if found != promised or rest.strip():
        raise InputError(
            f"{path}: damaged or cut short after word {found:,} of the {promised:,} that its "
            "header promises; download it again."
        )
    if undecodable:
        log.warning("%s: skipped %d words that are not valid %s", path, undecodable, encoding)


def _unpacked(data: bytes, path: Path, position: int) -> np.ndarray:
    vector = np.frombuffer(data, "<f4")
    if not np.isfinite(vector).all():
        raise InputError(f"{path}, word {position}: its vector holds NaN or infinity.")
    return vector


def _text_entries(file: IO[bytes], path: Path, encoding: str) -> Iterator[Entry]:
    promised, dimensions, found = None, 0, 0
    for number, line in _lines(file, path, encoding):
        if not dimensions:
            header = _HEADER.fullmatch(line)
            promised = int(header[1]) if header else None
            dimensions = int(header[2]) if header else _trailing_numbers(line)
            _check_dimensions(dimensions, path)
            if header:
                continue
        # The first line tests the header. After it, a word may end in a number, as "route 66".
        if not found and _trailing_numbers(line) > dimensions:
            raise _wrong_length(line, dimensions, path, number)
        word, numbers = _split(line, dimensions, path, number)
        found += 1
        yield word, partial(_parsed, numbers, dimensions, path, number)
    if found and promised not in (None, found):
        log.warning("%s: the header promises %d words, but there are %d", path, promised, found)


def _lines(file: IO[bytes], path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, with their numbers."""
    for number, raw in enumerate(iter(partial(file.readline, MAX_LINE), b""), 1):
        try:
            line = raw.decode(encoding)
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path}, line {number}: not {encoding}; try --encoding cp1252"
            ) from error
        if line := line.replace("\t", " ").rstrip(" \r\n"):
            yield number, line


def _split(line: str, dimensions: int, path: Path, number: int) -> tuple[str, str]:
    """Part the word from its numbers. Only ASCII spaces separate, and words may hold those too."""
    if line.count(" ") == dimensions:
        word, _, numbers = line.partition(" ")
        return word, numbers
    fields = _fields(line)
    word = " ".join(fields[:-dimensions])
    if not word or _COORDINATE_IN_WORD.search(word):
        raise _wrong_length(line, dimensions, path, number)
    return word, " ".join(fields[-dimensions:])


def _parsed(numbers: str, dimensions: int, path: Path, number: int) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(numbers.split(" "), np.float32)
    except ValueError as error:
        raise InputError(
            f"{path}, line {number}: expected a word and {dimensions} numbers such as -0.25, "
            f"but {error!s:.80}."
        ) from error
    if not np.isfinite(vector).all():
        raise InputError(f"{path}, line {number}: the vector holds NaN or infinity.")
    return vector


def _fields(line: str) -> list[str]:
    return [field for field in line.rstrip("\r").split(" ") if field]


def _trailing_numbers(line: str) -> int:
    """Count the numbers that end the line. Its first field is a word, whatever it looks like."""
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, reversed(_fields(line)[1:])))


def _check_dimensions(dimensions: int, path: Path) -> None:
    if not dimensions:
        raise InputError(f"{path}: its first line is not a word and numbers; {_FORMATS}.")
    if dimensions > MAX_DIMENSIONS:
        raise InputError(f"{path}: {dimensions:,} numbers a word; the limit is {MAX_DIMENSIONS:,}.")


def _wrong_length(line: str, dimensions: int, path: Path, number: int) -> InputError:
    return InputError(
        f"{path}, line {number}: expected a word and {dimensions} numbers, found "
        f"{_trailing_numbers(line)}. Was the file cut short, or joined to another?"
    )
