"""Saving the state of an unfinished run now and then, and going on from it."""

import time
from pathlib import Path
from typing import Any

import torch

from newtoncg.storage.checkpoint_file import (
    FILE_NAME,
    Arrays,
    digest,
    identity_in,
    parse_checkpoint,
    write_checkpoint,
)
from newtoncg.training import ranks

_INTERVAL = 45.0  # Seconds, which leaves a step and the write itself time within a minute.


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
        arrays: Arrays = {}
        packed = _pack(state, arrays)
        write_checkpoint(self._path, self.identity, packed, arrays)
        self._saved_at = time.monotonic()

    def load(self) -> Any | None:
        """Return the saved state, on the CPU, or None if there is none to resume.

        Every rank must call this. Only rank 0 reads the file, so the others need not see it.
        """
        path, data = self._read()
        if not (path or data):
            return None
        return _unpack(*parse_checkpoint(data, path or FILE_NAME, self.identity))

    def made_under(self, entries: dict[str, Any]) -> bool:
        """Whether there is one to resume, with these in its identity. Every rank must call this."""
        return entries.items() <= identity_in(self._read()[1]).items()

    def _read(self) -> tuple[Path | None, bytes]:
        path = self._path if self._resume and self._path and self._path.exists() else None
        return path, ranks.from_leader(path.read_bytes() if path else b"")


def fingerprint(*parts: Any) -> dict[str, str]:
    """Stand in for JSON values and tensors that are too large for an identity."""
    return digest(*(p.numpy(force=True) if isinstance(p, torch.Tensor) else p for p in parts))


def _pack(value: Any, arrays: Arrays) -> Any:
    """Turn a nest into JSON, moving its tensors to `arrays`.

    A tensor keeps its layout in memory, because the rounding of a matrix product depends on it.
    """
    if isinstance(value, torch.Tensor):
        name = str(len(arrays))
        order = sorted(range(value.ndim), key=value.stride, reverse=True)
        arrays[name] = value.permute(order).contiguous().numpy(force=True)
        return {"tensor": name, "axes": [order.index(axis) for axis in range(value.ndim)]}
    if isinstance(value, dict):
        return {"dict": [[key, _pack(item, arrays)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _pack(list(value), arrays)}
    if isinstance(value, list):
        return [_pack(item, arrays) for item in value]
    return value


def _unpack(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"tensor": name, "axes": axes}:
            return torch.tensor(arrays[name]).permute(axes)
        case {"dict": items}:
            return {key: _unpack(item, arrays) for key, item in items}
        case {"tuple": items}:
            return tuple(_unpack(items, arrays))
        case list():
            return [_unpack(item, arrays) for item in value]
    return value
