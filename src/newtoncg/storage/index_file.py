"""The file of a search index: a line of JSON, and then arrays that are mapped from disk."""

import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from newtoncg.errors import InputError, naming
from newtoncg.storage.destination import locked
from newtoncg.storage.files import replacing
from newtoncg.storage.model_folder import INDEX, UPGRADE

FORMAT, VERSION = "newtoncg-index", 1
# In the file's order. The widest come first, so that all are aligned.
TYPES = {"offsets": "<u8", "postings": "<u8", "vectors": "<f4", "windows": "<u4"}
TYPES |= {"weights": "<f4", "segments": "<u4", "records": "u1"}


def append(files: dict[str, Any], **arrays: Any) -> None:
    for name, values in arrays.items():
        files[name].write(np.asarray(values, TYPES[name]).tobytes())


@contextmanager
def writing(folder: Path, about: dict[str, Any], overwrite: bool) -> Iterator[dict[str, Any]]:
    """Yield a file for each array. If the block succeeds, they and `about` become the index."""
    with locked(folder), naming(folder), ExitStack() as stack:
        if (folder / INDEX).exists() and not overwrite:
            raise InputError(f"{folder} holds an index. Add --overwrite, or choose another --out.")
        yield (files := {name: stack.enter_context(TemporaryFile(dir=folder)) for name in TYPES})
        sizes = {name: file.tell() for name, file in files.items()}
        header = json.dumps({"format": FORMAT, "version": VERSION, "bytes": sizes, **about})
        with replacing(folder / INDEX) as partial, partial.open("wb") as out:
            out.write(line := f"{header:{len(header) // 64 * 64 + 127}}\n".encode())
            checksum = zlib.crc32(line)
            for file in files.values():
                file.seek(0)
                while block := file.read(1 << 20):
                    out.write(block)
                    checksum = zlib.crc32(block, checksum)
            out.write(checksum.to_bytes(4))


def read_index(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the flat arrays, having checked them against the file's checksum."""
    if not (path := folder / INDEX).is_file():
        raise InputError(f"{folder}: no index here; name the folder that `index --out` wrote")
    version = 0
    with suppress(LookupError, TypeError, ValueError), path.open("rb") as file:
        about, content = json.loads(file.readline()), np.asarray(np.memmap(path, mode="r"))
        sound = zlib.crc32(content[:-4].data) == int.from_bytes(content[-4:].tobytes())
        if (version := int(about["version"])) <= VERSION and sound:
            parts = np.split(content, np.cumsum([file.tell(), *about["bytes"].values()]))[1:-1]
            return about, {n: part.view(TYPES[n]) for n, part in zip(TYPES, parts, strict=True)}
    if version > VERSION:
        raise InputError(f"{path} has format version {version}, too new for this one; {UPGRADE}")
    raise InputError(f"{path} is damaged; copy it or index the texts again")
