"""Files → bytes → lines of text, as a stream."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import cast

import webencodings

from newtoncg.data.limits import MAX_FIELD, check_unpacked, field_too_long
from newtoncg.errors import InputError

_CHUNK = 1 << 20


def name_of(path: Path | None) -> str:
    """Return what messages call a source; `None` is standard input."""
    return str(path) if path else "standard input"


@contextmanager
def open_bytes(path: Path | None, *, limited: bool = True) -> Iterator[io.BufferedReader]:
    """Open a file, or standard input for `None`. Gzip is unpacked, whatever the file's name.

    If its size is `limited`, gzip is unpacked once ahead, so that it fails before any slow work.
    """
    try:
        opened = path.open("rb") if path else nullcontext(sys.stdin.buffer)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    with opened as raw:
        file = cast(io.BufferedReader, raw)
        if not file.peek(2).startswith(b"\x1f\x8b"):
            yield file
            return
        file = seekable(file)
        packed, content = file.seek(0, io.SEEK_END), gzip.GzipFile(fileobj=file)
        file.seek(0)
        try:
            while limited and content.read(_CHUNK):
                check_unpacked(name_of(path), content.tell(), packed)
            content.seek(0)
            yield io.BufferedReader(content)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{name_of(path)}: cannot unpack this damaged or incomplete gzip file ({error}). "
                "Download or pack it again."
            ) from None


def seekable(file: io.BufferedReader) -> io.BufferedReader:
    """Return the file, or for a pipe its content, for formats that are not read front to back."""
    return file if file.seekable() else io.BufferedReader(io.BytesIO(file.read()))


def is_utf8(path: Path) -> bool:
    """Whether a file needs no `--encoding`. Nor do workbooks, Parquet, or a byte-order mark."""
    with open_bytes(path) as file:
        if file.peek(4).startswith((b"PK\x03\x04", b"PAR1")):
            return True
        chunks = iter(partial(file.read1, _CHUNK), b"")
        try:  # UTF-16 without its mark often passes for UTF-8 that is half NUL.
            texts, _ = webencodings.iter_decode(chunks, "utf-8", "strict")
            return all(4 * text.count("\0") <= len(text) for text in texts)
        except UnicodeError:
            return False


def decoded_lines(
    file: io.BufferedIOBase,
    name: str,
    encoding: str,
    flag: str = "--encoding",
    stray_cr: bool = False,
) -> Iterator[str]:
    """Yield lines as they arrive, without their ends, which are LF, CRLF or CR and nothing else.

    With `stray_cr`, a lone CR in a file that has LF is a space, so lines count as `wc` counts them.
    """
    try:
        "".encode(encoding)  # Unlike `lookup`, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise InputError(f"{flag} {encoding} is unknown. Try utf-8 or cp1252.") from None
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    ends = io.IncrementalNewlineDecoder(None, translate=False)  # It never parts CR from LF.
    done, unfinished = 0, list[str]()
    try:
        chunks, _ = webencodings.iter_decode(
            iter(partial(file.read1, _CHUNK), b""), codec, "strict"
        )
        for chunk in chain(chunks, [""]):
            text = ends.decode(chunk, final=not chunk).replace("\r\n", "\n")
            if encoding != "utf-8":  # UTF-7 and its like can give half an emoji.
                text = text.encode(errors="replace").decode()
            lone_cr = " " if stray_cr and ends.newlines != "\r" else "\n"
            first, *others = text.replace("\r", lone_cr).split("\n")
            unfinished.append(first)
            # A JSON document is often one long line; its fields are checked once it is parsed.
            if sum(map(len, unfinished)) > MAX_FIELD and unfinished[0][:1] not in ("[", "{"):
                raise field_too_long(f"{name}, line {done + 1}")
            if others:
                yield "".join(unfinished)
                unfinished = [last] if (last := others.pop()) else []
                yield from others
                done += 1 + len(others)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "ignore")
        line = done + 1 + before.replace("\r\n", "\n").replace("\r", "\n").count("\n")
        raise InputError(
            f"{name}, line {line}: byte 0x{error.object[error.start]:02x} is not valid {encoding}. "
            f"Name the file's encoding with {flag}; Western files from Windows need {flag} cp1252."
        ) from None
    except UnicodeError as error:
        raise InputError(f"{name} is not {encoding}: {error}. Change {flag}.") from None
    if last := "".join(unfinished):
        yield last
