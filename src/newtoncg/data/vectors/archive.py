"""Opening a vector file inside gzip or zip.

Unlike labelled text it is never held whole, so it needs no limit on its size, and is too large to
unpack once just to check it.
"""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from newtoncg.data.source import open_bytes
from newtoncg.errors import InputError

_UNPACKING_ERRORS = EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error


def on_disk(path: Path) -> Path:
    """Return `a.zip` for `a.zip/member`, and any other path as it is."""
    return next((parent for parent in path.parents if parent.is_file()), path)


@contextmanager
def unpacked(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a plain or gzip file, or a member of a zip archive."""
    if not on_disk(path).is_file():
        cause = "not a regular file" if path.exists() else "no such file"
        raise InputError(f"{path}: {cause}.")
    with open_bytes(on_disk(path), limited=False) as file:
        if not file.peek(4).startswith(b"PK\x03\x04"):
            if not path.exists():
                raise InputError(f"{path}: no such file.")
            yield file
            return
        try:
            with zipfile.ZipFile(file) as archive, archive.open(_member(archive, path)) as member:
                yield cast(io.BufferedIOBase, member)
        except _UNPACKING_ERRORS as error:
            raise InputError(
                f"{path}: cannot unpack it ({error}); download or pack it again."
            ) from error


def _member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    """Find the member that the path names, or else the only one that is not hidden or a note."""
    outer = on_disk(path)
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
