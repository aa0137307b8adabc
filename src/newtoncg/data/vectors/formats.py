"""GloVe, fastText and word2vec files as a stream of words, in memory that does not grow."""

import io
import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from newtoncg.data.source import decoded_lines
from newtoncg.data.vectors.archive import on_disk, unpacked
from newtoncg.errors import InputError

log = logging.getLogger(__name__)

MAX_DIMENSIONS = 16_384

Entry = tuple[str, Callable[[], np.ndarray]]
"""A word, and a function that gives its vector: most are never needed, and parsing is the cost."""

_FORMATS = "expected GloVe, fastText .vec or word2vec vectors"
_OTHER_FORMATS = {
    b"\xba\x16\x4f\x2f": "a whole fastText model; use its .vec file",
    b"\x80[\x02-\x05]": "a pickle, which is never opened; in gensim, use save_word2vec_format",
    b"BZh[1-9]|\xfd7zXZ|.{257}ustar[\0 ][0 ]": "a bzip2, xz or tar archive; unpack it first",
}
_BLOCK = 2**20
_HEADER = re.compile(r"([0-9]{1,12}) +([0-9]{1,12})")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan|-?inf", re.ASCII | re.IGNORECASE)
_NOT_TEXT = re.compile(rb"[^\t\n\r -~]")
_COORDINATE_IN_WORD = re.compile(r" -?[0-9]*\.[0-9]{3}")


def is_vector_file(path: Path) -> bool:
    """Say whether the path names a file, on disk or inside a zip archive."""
    return on_disk(path).is_file()


def read_vectors(path: Path, encoding: str = "utf-8", flag: str = "--encoding") -> Iterator[Entry]:
    """Yield every word of the file in order. `flag` is how the user can name another encoding."""
    words = 0
    with unpacked(path) as file:
        for words, entry in enumerate(_entries(file, path, encoding, flag), 1):
            yield entry
            if words % 500_000 == 0:
                log.info("%s: read %s words", path.name, f"{words:,}")
    if not words:
        raise InputError(f"{path}: the file holds no vectors; {_FORMATS}.")


def _entries(file: io.BufferedIOBase, path: Path, encoding: str, flag: str) -> Iterator[Entry]:
    """Tell the format by the content, not the name."""
    head = file.read(_BLOCK)
    file.seek(0)
    for start, what in _OTHER_FORMATS.items():
        if re.match(start, head, re.DOTALL):
            raise InputError(f"{path}: this is {what}.")
    if _is_binary(head):
        header = next(decoded_lines(io.BytesIO(file.readline()), str(path), encoding, flag))
        return _binary_entries(header, file, path, encoding)
    return _text_entries(decoded_lines(file, str(path), encoding, flag), path)


def _is_binary(head: bytes) -> bool:
    """Text can start with "count dimensions" too, but its first vector is spelled out."""
    first, _, rest = head.partition(b"\n")
    if not (header := _HEADER.fullmatch(first.decode("latin-1").strip())):
        return False
    dimensions = int(header[2])
    line = rest.lstrip().partition(b"\n")[0].decode("latin-1")
    vector = rest.partition(b" ")[2][: 4 * dimensions]
    return _trailing_numbers(line) < min(dimensions, 2) and bool(_NOT_TEXT.search(vector))


def _binary_entries(
    header: str, file: io.BufferedIOBase, path: Path, encoding: str
) -> Iterator[Entry]:
    promised, dimensions = map(int, header.split())
    _check_dimensions(dimensions, path)
    records = re.compile(rb"\n?([^ ]{0,4096}) (.{%d})" % (4 * dimensions), re.DOTALL)
    rest, found, undecodable = b"", 0, 0
    while block := file.read(_BLOCK):
        rest, position = rest + block, 0
        while record := records.match(rest, position):
            position, found = record.end(), found + 1
            try:
                word = record[1].decode(encoding)
            except UnicodeDecodeError:  # word2vec cuts long words in the middle of a character.
                undecodable += 1
                continue
            yield word, partial(_from_bytes, record[2], path, found)
        rest = rest[position:]
        if len(rest) > _BLOCK:
            break
    if found != promised or rest.strip():
        raise InputError(
            f"{path}: damaged or cut short after word {found:,} of the {promised:,} that its "
            "header promises; download it again."
        )
    if undecodable:
        log.warning("%s: words skipped as not valid %s: %d.", path, encoding, undecodable)


def _from_bytes(data: bytes, path: Path, position: int) -> np.ndarray:
    vector = np.frombuffer(data, "<f4")
    if not np.isfinite(vector).all():
        raise InputError(f"{path}, word {position}: its vector holds NaN or infinity.")
    return vector


def _text_entries(lines: Iterator[str], path: Path) -> Iterator[Entry]:
    promised, dimensions, found = None, 0, 0
    for number, line in enumerate(lines, 1):
        if not (line := line.replace("\t", " ").rstrip(" ")):
            continue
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
        yield word, partial(_from_text, numbers, dimensions, path, number)
    if found and promised not in (None, found):
        log.warning(f"{path}: the header promises {promised:,} words, but there are {found:,}.")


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


def _from_text(numbers: str, dimensions: int, path: Path, number: int) -> np.ndarray:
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
