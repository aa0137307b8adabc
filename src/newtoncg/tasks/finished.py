"""Recognising a finished run, since job schedulers repeat a command that has already succeeded."""

import hashlib
import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from newtoncg.errors import InputError
from newtoncg.storage.checkpoint_file import describe_change, digest
from newtoncg.storage.model_folder import damage_reported, read_folder, remove_leftovers
from newtoncg.tasks.options import flag
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data

logger = logging.getLogger(__name__)


def describe_inputs(data: Data, settings: TrainSettings) -> dict[str, Any]:
    """Return JSON values that change with the files to learn from, and with how they are read."""
    files = {
        "the training data": data.source,
        "the further training data": data.more,
        "--target": data.target,
        "the labels": data.options.labels,
        "the validation labels": settings.validation_labels,
        "the validation data": settings.validation,
        "--validation-target": settings.validation_target,
    }
    options = json.loads(json.dumps(asdict(data.options)))  # As they will be read back.
    reading = {flag(name): value for name, value in options.items()}
    given = settings.identity()  # The report has the settings as they took effect.
    return {name: _content(place) for name, place in files.items()} | reading | given


def finished_report(folder: Path, inputs: dict[str, Any]) -> dict[str, Any]:
    """Return the report of the run in the folder, if this command is the one that made it."""
    manifest, _ = read_folder(folder)
    with damage_reported(folder):
        report = manifest["training"]
        if not report.keys() >= {"settings", "validation", "train_seconds"}:
            raise _another_run(folder, "it has no record of its training")
        earlier = {flag(name): value for name, value in report["settings"].items()}
        for name, before in (earlier | manifest.get("inputs", {})).items():
            if inputs.get(name, before) != before:
                raise _another_run(folder, describe_change(name, before, inputs[name]))
    remove_leftovers(folder)
    logger.info("The run in %s has already finished, so there is nothing to resume.", folder)
    return report


def _another_run(folder: Path, difference: str) -> InputError:
    return InputError(
        f"{folder} holds the finished model of another run: {difference}. Replace it by "
        "--overwrite, or choose another --out."
    )


def _content(place: object) -> dict[str, str] | None:
    """Sum up a file by its bytes, and a folder by its files' names and sizes. A pipe is unread."""
    if place and isinstance(place, tuple):
        return digest(list(map(_content, place)))
    if not isinstance(place, str | Path):
        return None
    if (path := Path(place).expanduser()).is_file():
        with path.open("rb") as file:
            return {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    files = sorted(file for file in path.rglob("*") if file.is_file())
    return digest([(file.relative_to(path).as_posix(), file.stat().st_size) for file in files])
