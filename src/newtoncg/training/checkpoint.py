"""The state of an unfinished run, kept in one safetensors file that is replaced atomically."""

import hashlib
import json
import time
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from newtoncg.errors import InputError
from newtoncg.inference.files import write_tensors
from newtoncg.training import ranks

FILE_NAME = "checkpoint.safetensors"
_VERSION = 2
_INTERVAL = 45.0  # Seconds, which leaves a step and the write itself room within a minute.
_AFRESH = "or start afresh with --overwrite in place of --resume"


class Checkpoints:
    """Saves and restores any nest of dicts, lists, tuples, tensors and JSON values.

    `identity` maps names that users know, such as `--seed`, to JSON values. A checkpoint is
    resumed only under the identity that it was saved with. Without a folder, nothing is kept.
    """

    def __init__(self, folder: Path | None = None, resume: bool = True) -> None:
        self.identity: dict[str, Any] = {}
        self._path = folder / FILE_NAME if folder and ranks.rank() == 0 else None
        self._resume = resume
        self._saved_at = time.monotonic()

    def due(self) -> bool:
        """Whether nearly a minute has passed since the last save."""
        return self._path is not None and time.monotonic() - self._saved_at > _INTERVAL

    def save(self, state: Any) -> None:
        if self._path is None:
            return
        tensors: dict[str, torch.Tensor] = {}
        packed = _pack(state, tensors)
        index = {"version": _VERSION, "identity": self.identity, "state": packed}
        index["checksum"] = _checksum(packed, tensors)
        tensors["index"] = torch.frombuffer(
            bytearray(json.dumps(index), "ascii"), dtype=torch.uint8
        )
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_tensors(self._path, tensors)
        self._saved_at = time.monotonic()

    def load(self) -> Any | None:
        """Return the saved state, on the CPU, or None if there is none to resume.

        Every rank must call this. Only rank 0 reads the file, so the others need not see it.
        """
        path = self._path if self._resume and self._path and self._path.exists() else None
        data = ranks.from_leader(path.read_bytes() if path else b"")
        if not (path or data):
            return None
        place = path or FILE_NAME
        try:
            tensors = safetensors.torch.load(data)
            index = json.loads(tensors.pop("index").numpy().tobytes())
            problem = self._objection(index, tensors)
            if not problem:
                return _unpack(index["state"], tensors)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            problem = f"it is damaged ({error}). Restore a copy"
        raise InputError(f"{place} cannot be resumed: {problem}, {_AFRESH}.")

    def _objection(self, index: dict[str, Any], tensors: dict[str, torch.Tensor]) -> str | None:
        if index["version"] > _VERSION:
            return f"its format, version {index['version']}, is too new. Upgrade newtoncg"
        if index["checksum"] != _checksum(index["state"], tensors):
            raise ValueError("wrong checksum")
        # Only the first change is named, because the later ones may follow from it.
        for name, before in index["identity"].items():
            if (now := self.identity.get(name, before)) != before:
                return f"{describe_change(name, before, now)}. Undo that"
        return None


def fingerprint(*parts: Any) -> dict[str, str]:
    """Stand in for JSON values and tensors that are too large for an identity."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, torch.Tensor):
            digest.update(part.contiguous().view(-1).view(torch.uint8).numpy(force=True).data)
        else:
            digest.update(json.dumps(part).encode())
    return {"sha256": digest.hexdigest()}


def _checksum(packed: Any, tensors: dict[str, torch.Tensor]) -> dict[str, str]:
    return fingerprint(packed, *(tensors[name] for name in sorted(tensors)))


def describe_change(name: str, before: Any, now: Any) -> str:
    if isinstance(before, dict) or isinstance(now, dict):
        return f"{name} changed"
    before, now = ("not given" if value is None else value for value in (before, now))
    return f"{name} was {before} and is now {now}"


def _pack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """Turn a nest into JSON, moving its tensors to `tensors`.

    A tensor keeps its layout in memory, because the rounding of a matrix product depends on it.
    """
    if isinstance(value, torch.Tensor):
        name = str(len(tensors))
        order = sorted(range(value.ndim), key=value.stride, reverse=True)
        tensors[name] = value.detach().permute(order)
        return {"tensor": name, "axes": [order.index(axis) for axis in range(value.ndim)]}
    if isinstance(value, dict):
        return {"dict": [[key, _pack(item, tensors)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _pack(list(value), tensors)}
    if isinstance(value, list):
        return [_pack(item, tensors) for item in value]
    return value


def _unpack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    match value:
        case {"tensor": name, "axes": axes}:
            return tensors[name].clone().permute(axes)
        case {"dict": items}:
            return {key: _unpack(item, tensors) for key, item in items}
        case {"tuple": items}:
            return tuple(_unpack(items, tensors))
        case list():
            return [_unpack(item, tensors) for item in value]
    return value
