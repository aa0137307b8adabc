"""Checks of an output folder, made before any work, so that nothing in it or near it is lost."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from newtoncg.errors import InputError, naming
from newtoncg.storage.checkpoint_file import FILE_NAME
from newtoncg.storage.model_folder import holds_model

logger = logging.getLogger(__name__)

_LOCK, _SCRATCH, _MOVED = ".newtoncg-lock", ".newtoncg-partial", ".newtoncg-moved"


def check_outside_data(folder: Path, source: str, validation: float | Path) -> None:
    """Refuse a folder that the next reading of the data would take for a class or its texts."""
    out = folder.resolve()
    for data in None if source == "imdb" else Path(source), validation:
        if isinstance(data, Path) and data.is_dir() and out.is_relative_to(data.resolve()):
            raise InputError(
                f"{folder} is inside the data folder {data}, where the model would be read as "
                "data. Choose an --out outside it."
            )


def check_writable(folder: Path) -> None:
    """Refuse a folder that can be neither made nor written to."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"--out {folder}: {existing} is not a folder that can be written to.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other commands out of a folder. The lock ends with the process, however that ends.

    A folder that was made for the purpose is removed again if it stays empty.
    """
    check_writable(folder)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another command is writing its results to {folder}. Wait for it to end, or choose "
            "another --out."
        ) from None
    try:
        with lock:
            try:
                yield
            finally:
                with suppress(OSError):  # On Windows, releasing it is what removes it.
                    (folder / _LOCK).unlink()
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield a place to write files, which move to a new or empty folder if the block succeeds.

    Their names are noted before they move, so a rerun clears whatever a killed command left.
    """
    scratch, note = folder / _SCRATCH, folder / _MOVED
    with locked(folder), naming(folder):
        ours = {_LOCK, _MOVED, *(note.read_text("utf-8").split("\n") if note.exists() else ())}
        found = set(folder.iterdir()) - {scratch}
        if any(path.name not in ours for path in found):
            raise InputError(f"{folder} is not empty. Choose a new or empty folder for --out.")
        for path in found - {folder / _LOCK, note}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
            note.write_text("\n".join(path.name for path in scratch.iterdir()), "utf-8")
            for path in filter(Path.is_file, scratch.rglob("*")):
                path.chmod(scratch.stat().st_mode & 0o666)  # By the umask; safetensors ignores it.
            for path in list(scratch.iterdir()):
                path.replace(folder / path.name)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        note.unlink()


def check_free(folder: Path, resume: bool, overwrite: bool) -> None:
    """Refuse a folder whose content would be lost. A finished run may be resumed, to no effect."""
    if (folder / FILE_NAME).exists():
        if not (resume or overwrite):
            raise InputError(
                f"{folder} holds an unfinished run. Go on with it by --resume, discard it by "
                "--overwrite, or choose another --out."
            )
        if not resume:
            logger.warning("--overwrite replaces the unfinished run in %s.", folder)
    elif holds_model(folder) and not (overwrite or resume):
        raise InputError(
            f"{folder} holds a finished model. Replace it by --overwrite, or choose another --out."
        )
