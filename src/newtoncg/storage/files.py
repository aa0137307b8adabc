"""Writing a file so that a crash or a full disk leaves the old one or the new one, whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` when the block succeeds.

    It lies in a scratch folder of a fixed name, so the next write clears what a killed one left.
    """
    scratch = path.with_name(f".{path.name}.partial")
    partial = scratch / path.name
    try:
        scratch.mkdir(exist_ok=True)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.chmod(scratch.stat().st_mode & 0o666)  # By the umask; safetensors ignores it.
        partial.replace(path)
    except OSError as error:
        if error.strerror and error.filename in (None, str(scratch), str(partial)):
            error.filename = str(path)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file at `path` by these bytes."""
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Replace the file at `path` by a safetensors file."""
    from safetensors import SafetensorError  # Answering from ONNX graphs does without it.
    from safetensors.numpy import save_file

    in_order = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with replacing(path) as partial:
        try:
            save_file(in_order, partial)
        except SafetensorError as error:  # How safetensors reports a full disk.
            raise OSError(f"{path}: {error}") from error
