"""The saved-model folder, whatever the task: a versioned `model.json` and the files it lists.

Each listed file has its checksum in its name, so a new model is written beside the old one, and
replacing `model.json` switches from one to the other in a single step. An ONNX folder is
written only once, and other programs open its files, so they have plain names.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from newtoncg.errors import InputError
from newtoncg.storage.files import write_arrays, write_atomically

FORMAT, VERSION = "newtoncg-model", 2
ONNX_FORMAT, ONNX_VERSION = "newtoncg-onnx", 1
MANIFEST, INDEX = "model.json", "newtoncg.index"
WEIGHTS = "weights.safetensors"
UPGRADE = "upgrade: in a clone of newtoncg, run `git pull` and then `pip install .`"

_VERSIONS = {FORMAT: VERSION, ONNX_FORMAT: ONNX_VERSION}
_FILE_NAME = re.compile(r"\w[\w.-]*")
_CHECKSUM = re.compile(r"-([0-9a-f]{8})(?=\.[^.]*$|$)")
_USUAL_FILES = (WEIGHTS, "tokenizer.json")
_MISFITS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


@dataclass(frozen=True)
class Parts:
    """A model taken apart into JSON values, arrays and named files such as a tokenizer."""

    config: dict[str, Any]
    arrays: dict[str, np.ndarray]
    files: dict[str, bytes] = field(default_factory=dict)


def holds_model(folder: Path) -> bool:
    """Say whether saving to this folder would replace a finished model."""
    return (folder / MANIFEST).exists()


def write_folder(folder: Path, description: dict[str, Any], parts: Parts) -> None:
    """Store the parts, with `description` at the top of the manifest. Other files are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    written: dict[str, str] = {}
    earlier, staged = _listed_files(folder), folder / ".newtoncg-staged"
    try:
        write_arrays(staged, parts.arrays)
        written[WEIGHTS] = _rename_by_checksum(staged, WEIGHTS)
        for name, data in parts.files.items():
            write_atomically(staged, data)
            written[name] = _rename_by_checksum(staged, name)
        _write_manifest(folder, FORMAT, description, parts, written)
    finally:  # Whichever model the manifest now describes, the other's files go.
        new = {_stored_path(folder, *entry) for entry in written.items()}
        _remove({staged, *earlier, *new} - _listed_files(folder))
    remove_leftovers(folder)


def write_onnx_folder(folder: Path, description: dict[str, Any], parts: Parts) -> None:
    """Fill an empty folder."""
    if parts.arrays:
        write_arrays(folder / WEIGHTS, parts.arrays)
    for name, data in parts.files.items():
        (folder / name).write_bytes(data)
    written = {path.name: _checksum(path) for path in sorted(folder.iterdir())}
    _write_manifest(folder, ONNX_FORMAT, description, parts, written)


def _write_manifest(folder: Path, form: str, description: dict, parts: Parts, files: dict) -> None:
    manifest = {"format": form, "version": _VERSIONS[form], **description}
    manifest |= {"config": parts.config, "files": files}
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=2).encode() + b"\n")


def remove_leftovers(folder: Path) -> None:
    """Delete the files that a killed save left beside the model. The caller holds the folder.

    They have the name of a model's file with their own checksum in it, so no user's file is taken.
    """
    names = {*_USUAL_FILES, *read_manifest(folder)["files"]}
    _remove(
        path
        for path in set(folder.iterdir()) - _listed_files(folder)
        if (mark := _CHECKSUM.search(path.name))
        and _CHECKSUM.sub("", path.name) in names
        and path.is_file()
        and _checksum(path).startswith(mark[1])
    )


def read_folder(folder: Path) -> tuple[dict[str, Any], Parts]:
    """Return the manifest and the parts, having checked every file against its checksum."""
    manifest = read_manifest(folder)
    with damage_reported(folder):
        paths, plain = _stored_paths(folder, manifest), manifest["format"] == ONNX_FORMAT
        for name, path in paths.items():
            if not path.is_file():
                raise ValueError(f"{path.name} is missing")
            if _checksum(path) != manifest["files"][name]:
                raise ValueError(f"{path.name} has changed or was cut short")
        arrays = {} if plain and WEIGHTS not in paths else _read_arrays(paths.pop(WEIGHTS))
        files = {name: path.read_bytes() for name, path in paths.items()}
        return manifest, Parts(manifest["config"], arrays, files)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Copy them, because Windows can neither replace nor delete a file that is still mapped."""
    import safetensors.numpy  # A folder of graphs alone opens without it.

    try:
        return {name: array.copy() for name, array in safetensors.numpy.load_file(path).items()}
    except safetensors.SafetensorError as error:
        raise ValueError(error) from error


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    """Blame the folder when what it holds does not fit together."""
    try:
        yield
    except InputError:
        raise
    except _MISFITS as e:
        cause = f"it lacks {e}" if isinstance(e, KeyError) else e
        raise InputError(
            f"{folder}: the saved model is damaged ({cause}); copy it or train it again"
        ) from e


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return what `model.json` holds, if this release can read it."""
    if not folder.is_dir():
        cause = "this is a file" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}; name the folder that `train --out` wrote")
    if not (folder / MANIFEST).is_file():
        if (folder / INDEX).is_file():
            raise InputError(f"{folder}: this is an index, not a model; use `newtoncg search`")
        raise InputError(
            f"{folder}: no saved model here ({MANIFEST} is missing); name the folder that "
            "`train --out` wrote, or finish a stopped run with `train --resume`"
        )
    with damage_reported(folder):
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
        except ValueError as error:
            raise ValueError(f"{MANIFEST} is not JSON: {error}") from error
        if not isinstance(manifest, dict) or manifest.get("format") not in (FORMAT, ONNX_FORMAT):
            raise InputError(f"{folder}: its {MANIFEST} does not describe a newtoncg model")
        if type(manifest["version"]) is not int or manifest["version"] < 1:
            raise ValueError("the version must be a whole number from 1")
        if manifest["version"] > (most := _VERSIONS[manifest["format"]]):
            raise InputError(
                f"{folder}: saved in format version {manifest['version']}, and this newtoncg "
                f"reads up to version {most}; {UPGRADE}"
            )
    return manifest


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(PermissionError):  # Windows keeps what is open, so a later save removes it.
            path.unlink(missing_ok=True)


def _listed_files(folder: Path) -> set[Path]:
    with suppress(InputError), damage_reported(folder):
        return set(_stored_paths(folder, read_manifest(folder)).values())
    return set()


def _stored_paths(folder: Path, manifest: dict[str, Any]) -> dict[str, Path]:
    plain = manifest["format"] == ONNX_FORMAT
    return {name: _stored_path(folder, name, sha, plain) for name, sha in manifest["files"].items()}


def _stored_path(folder: Path, name: str, checksum: str, plain: bool = False) -> Path:
    stored = name if plain else f"{Path(name).stem}-{checksum[:8]}{Path(name).suffix}"
    if not (_FILE_NAME.fullmatch(name) and _FILE_NAME.fullmatch(stored)):
        raise ValueError(f"{name!r} is not the name of a file in the folder")
    return folder / stored


def _rename_by_checksum(path: Path, name: str) -> str:
    checksum = _checksum(path)
    path.replace(_stored_path(path.parent, name, checksum))
    return checksum


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
