"""The checkpoint of an unfinished run: one safetensors file, which is replaced atomically.

Its array `index` is JSON: the version, the run's identity, its state and a checksum.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from newtoncg.errors import InputError
from newtoncg.storage.files import write_arrays

FILE_NAME = "checkpoint.safetensors"
VERSION = 2
_AFRESH = "or start afresh with --overwrite in place of --resume"

Arrays = dict[str, np.ndarray]


def write_checkpoint(path: Path, identity: dict[str, Any], state: Any, arrays: Arrays) -> None:
    """Store a state of JSON values, and the arrays that it refers to."""
    index = {"version": VERSION, "identity": identity, "state": state}
    index["checksum"] = _checksum(state, arrays)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_arrays(path, arrays | {"index": np.frombuffer(json.dumps(index).encode(), np.uint8)})


def parse_checkpoint(
    data: bytes, place: Path | str, identity: dict[str, Any]
) -> tuple[Any, Arrays]:
    """Return the state and the arrays in a file's bytes, if a run of this identity wrote them."""
    try:
        arrays = safetensors.numpy.load(data)
        index = json.loads(arrays.pop("index").tobytes())
        problem = _objection(index, arrays, identity)
        if not problem:
            return index["state"], arrays
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        problem = f"it is damaged ({error}). Restore a copy"
    raise InputError(f"{place} cannot be resumed: {problem}, {_AFRESH}.")


def identity_in(data: bytes) -> dict[str, Any]:
    """Return nothing for a damaged file, which `parse_checkpoint` reports."""
    with suppress(SafetensorError, KeyError, TypeError, ValueError):
        return dict(json.loads(safetensors.numpy.load(data)["index"].tobytes())["identity"])
    return {}


def digest(*parts: Any) -> dict[str, str]:
    """Return a checksum of JSON values and arrays."""
    checksum = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            checksum.update(part.ravel().view(np.uint8).data)
        else:
            checksum.update(json.dumps(part).encode())
    return {"sha256": checksum.hexdigest()}


def describe_change(name: str, before: Any, now: Any) -> str:
    if isinstance(before, dict) or isinstance(now, dict):
        return f"{name} changed"
    before, now = ("not given" if value is None else value for value in (before, now))
    return f"{name} was {before} and is now {now}"


def _objection(index: dict[str, Any], arrays: Arrays, identity: dict[str, Any]) -> str | None:
    if index["version"] > VERSION:
        return f"its format, version {index['version']}, is too new. Upgrade newtoncg"
    if index["checksum"] != _checksum(index["state"], arrays):
        raise ValueError("wrong checksum")
    # Only the first change is named, because the later ones may follow from it.
    for name, before in index["identity"].items():
        if (now := identity.get(name, before)) != before:
            return f"{describe_change(name, before, now)}. Undo that"
    return None


def _checksum(state: Any, arrays: Arrays) -> dict[str, str]:
    return digest(state, *(arrays[name] for name in sorted(arrays)))
