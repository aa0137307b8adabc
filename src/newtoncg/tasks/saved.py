"""Saving a model to a folder, and opening it again."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from newtoncg.data.options import ColumnNames
from newtoncg.errors import InputError
from newtoncg.storage.model_folder import (
    ONNX_FORMAT,
    UPGRADE,
    Parts,
    damage_reported,
    read_folder,
    write_folder,
)
from newtoncg.tasks import registry
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Model, Stored

if TYPE_CHECKING:
    import torch

_COUNTS = {"max_length": 1_000_000, "width": 4096, "layers": 48, "longest": 100}
_CHOICES = ("activation", "positions", "pooling", "attention")


def save(
    model: Model, folder: Path, training: dict[str, Any], inputs: dict[str, Any] | None = None
) -> None:
    """Write the model. `training` and `inputs` record how it was made, and change no answer."""
    write_folder(folder, *described(model, training, inputs))


def described(model: Model, training: dict[str, Any], inputs: Any) -> tuple[dict[str, Any], Parts]:
    from importlib.metadata import version  # Slow to load.

    entries, parts = model.to_stored()
    description = {"written_by": f"newtoncg {version('newtoncg')}", "task": model.task, **entries}
    description |= {"columns": asdict(model.columns), "training": training, "inputs": inputs or {}}
    return description, parts


def load(folder: str | os.PathLike[str], *, device: "str | torch.device" = "auto") -> Any:
    """Open the model that `newtoncg train --out FOLDER` saved. This needs no network.

    Every model has `predict(texts)`. A classifier also has `labels` and `predict_proba(texts)`, and
    a translator takes `predict(texts, beam=5)`. A model of pairs takes `(first, second)` tuples. A
    folder that is missing, damaged or from a newer release raises a `ValueError` that says so.
    """
    folder = Path(folder).expanduser()
    manifest, parts = read_folder(folder)
    if str(device) not in ("auto", "cpu"):  # Those two always work, and the test needs PyTorch.
        if manifest["format"] == ONNX_FORMAT:
            raise InputError(f"{folder}: an ONNX model answers on the CPU. Leave out --device.")
        from newtoncg.inference.device import pick_device

        pick_device(device)
    with damage_reported(folder):
        task, kind = manifest["task"], manifest["kind"]
        columns = _column_names(**manifest.get("columns", {}))
        if task not in registry.names() or kind not in registry.find(task).kinds:
            raise InputError(f"{folder}: this newtoncg has no {kind!r} model to {task}; {UPGRADE}")
        _check_config(parts.config)
        return registry.find(task).restore(Stored(manifest, parts, columns), str(device))


def _check_config(config: dict[str, Any]) -> None:
    """Refuse values that training never writes. Many would fit the weights, and answer wrongly."""
    for member in config.get("members", ()):
        _check_config(member)
    for part in config, *config.get("blocks", ()):
        for name, most in _COUNTS.items():
            if name in part and not (type(part[name]) is int and 1 <= part[name] <= most):
                raise ValueError(f"{name} must be a whole number from 1 to {most:,}")
    if not 0 < config.get("stretch", 1) < math.inf:
        raise ValueError("stretch must be a positive number")
    for name in _CHOICES if "model" in config else ():
        choices = get_args(TrainSettings.__annotations__[name])
        if name in config and config[name] not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}")


def _column_names(text: Sequence[str] = (), label: str = "") -> ColumnNames:
    if isinstance(text, str) or not all(isinstance(name, str) for name in (*text, label)):
        raise ValueError("the columns must be a list of names for the text and one for the label")
    return ColumnNames(tuple(text), label)
