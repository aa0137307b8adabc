"""Files → bytes → lines of text, as a stream."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

from newtoncg.data.limits import MAX_FIELD, check_unpacked, field_too_long
from newtoncg.errors import InputError

XLSX, PARQUET = b"PK\x03\x04", b"PAR1\x15"  # how they start
BOMS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_PACKED = {rb"\x1f\x8b": gzip, rb"BZh[1-9](1AY|\x17rE)": bz2, rb"\xfd7zXZ": lzma}


def name_of(path: Path | None) -> str:
    """Return what messages call a source; `None` is standard input."""
    return str(path) if path else "standard input"


def suffix_of(path: object) -> str:
    """Return `.csv` for `a.CSV` and for `a.csv.gz`."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", str(path).lower())).suffix


class _Unpacked(io.RawIOBase):
    """A compressed file's content. Given the `packed` size, it stops at the limit for that."""

    def __init__(self, content: Any, name: str, packed: int | None) -> None:
        self._content, self._name, self._packed = content, name, packed

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._packed is None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._content.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._content.readinto(buffer)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(
                f"{self._name}: cannot unpack this damaged or incomplete file ({error}). "
                "Download or pack it again."
            ) from None
        if self._packed:
            check_unpacked(self._name, self._content.tell(), self._packed)
        return size


@contextmanager
def open_bytes(path: Path | None, *, limited: bool = True) -> Iterator[io.BufferedReader]:
    """Open a file, or standard input for `None`. Gzip, bzip2 and xz are unpacked as it is read."""
    try:
        opened = path.open("rb") if path else nullcontext(sys.stdin.buffer)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    with opened as raw:
        file = cast(io.BufferedReader, raw)
        if found := [module for magic, module in _PACKED.items() if re.match(magic, file.peek())]:
            file = seekable(file)
            packed = file.seek(0, io.SEEK_END) if limited else None
            file.seek(0)
            file = io.BufferedReader(_Unpacked(found[0].open(file), name_of(path), packed))
        yield file


def seekable(file: io.BufferedReader) -> io.BufferedReader:
    """Return the file, or for a pipe its content, for formats that are not read front to back."""
    return file if file.seekable() else io.BufferedReader(io.BytesIO(file.read()))


def is_utf8(path: Path) -> bool:
    """Whether a file needs no `--encoding`. Nor do workbooks, Parquet, or a byte-order mark."""
    with open_bytes(path) as file:
        try:
            return file.peek().startswith((XLSX, PARQUET)) or all(decoded(file, "", "utf-8"))
        except InputError:
            return False


def decoded(file: Any, name: str, encoding: str, flag: str = "--encoding") -> Iterator[str]:
    """Yield the lines with their ends as they arrive, and an overlong line in pieces.

    A lone CR ends a line only in a file whose lines mostly end so.
    """
    file, line = file if hasattr(file, "peek") else io.BufferedReader(file), 1
    codec = next((its for mark, its in BOMS.items() if file.peek(3).startswith(mark)), encoding)
    try:
        start = file.peek(1000).decode(codec, "ignore")
        if 4 * start.strip("\0").count("\0") > len(start):
            raise InputError(
                f"{name} is full of NUL bytes, so it is not {encoding} text. "
                f"If it is UTF-16 without a byte-order mark, pass {flag} utf-16-le."
            )
        end = None if start.count("\r") > 2 * start.count("\n") else "\n"
        with io.TextIOWrapper(file, codec, newline=end) as text:
            while piece := text.readline(MAX_FIELD):
                # UTF-7 and its like can give half an emoji.
                yield piece if codec == "utf-8" else piece.encode(errors="replace").decode()
                line += piece.endswith("\n")
    except LookupError:
        raise InputError(f"{flag} {encoding} is unknown. Try utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "ignore").count(end or "\r")
        raise InputError(
            f"{name}, line {line}: byte 0x{error.object[error.start]:02x} is not valid {encoding}. "
            f"Name the file's encoding with {flag}; Western files from Windows need {flag} cp1252."
        ) from None
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding}: {error}. Change {flag}.") from None


def decoded_lines(file: Any, name: str, encoding: str, flag: str = "--encoding") -> Iterator[str]:
    """Yield whole lines without their ends. A stray CR is a space."""
    pieces = decoded(file, name, encoding, flag)
    for number, line in enumerate(pieces, 1):
        while len(line) >= MAX_FIELD and line[-1] != "\n" and (rest := next(pieces, "")):
            if line[0] not in "[{" and rest.strip():  # JSON's fields are checked once it is parsed.
                raise field_too_long(f"{name}, line {number}")
            line += rest
        # Files that were joined each bring a byte-order mark.
        yield line.lstrip("\ufeff").rstrip("\r\n").replace("\r", " ")
