"""Saving a model to a folder, and opening it again."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from newtoncg.data.options import ColumnNames
from newtoncg.errors import InputError
from newtoncg.storage.model_folder import (
    UPGRADE,
    damage_reported,
    read_folder,
    write_folder,
)
from newtoncg.tasks import registry
from newtoncg.tasks.spec import Model, Stored

if TYPE_CHECKING:
    import torch


def save(model: Model, folder: Path, training: dict[str, Any]) -> None:
    """Write the model. `training` records how it was made, and is never read back."""
    entries, parts = model.to_stored()
    description = {"written_by": f"newtoncg {version('newtoncg')}", "task": model.task, **entries}
    description |= {"columns": asdict(model.columns), "training": training}
    write_folder(folder, description, parts)


def load(folder: str | os.PathLike[str], *, device: "str | torch.device" = "auto") -> Any:
    """Open the model that `newtoncg train --out FOLDER` saved. This needs no network.

    Every model has `predict(texts)`. A classifier also has `labels` and `predict_proba(texts)`, and
    a translator takes `predict(texts, beam=5)`. A folder that is missing, damaged or from a newer
    release raises a `ValueError` that says so.
    """
    folder = Path(folder).expanduser()
    if device not in ("auto", "cpu"):  # Those two always work, and the test needs PyTorch.
        from newtoncg.inference.device import pick_device

        pick_device(device)
    manifest, parts = read_folder(folder)
    with damage_reported(folder):
        task, kind = manifest["task"], manifest["kind"]
        columns = _column_names(**manifest.get("columns", {}))
        if task not in registry.names() or kind not in registry.find(task).kinds:
            raise InputError(f"{folder}: this newtoncg has no {kind!r} model to {task}; {UPGRADE}")
        return registry.find(task).restore(Stored(manifest, parts, columns), str(device))


def _column_names(text: Sequence[str] = (), label: str = "") -> ColumnNames:
    if isinstance(text, str) or not all(isinstance(name, str) for name in (*text, label)):
        raise ValueError("the columns must be a list of names for the text and one for the label")
    return ColumnNames(tuple(text), label)
