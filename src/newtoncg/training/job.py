"""A training run that owns an output folder, and never loses what is in it."""

import logging
import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError
from newtoncg.inference.classifier import Classifier
from newtoncg.inference.device import pick_device
from newtoncg.inference.saved import holds_model, save
from newtoncg.inference.translator import Translator
from newtoncg.training import ranks
from newtoncg.training.checkpoint import FILE_NAME, Checkpoints
from newtoncg.training.classify import read_training_examples, train_classifier
from newtoncg.training.corpus import read_corpus
from newtoncg.training.settings import TrainSettings

logger = logging.getLogger(__name__)


def train_into(
    folder: Path,
    source: str,
    settings: TrainSettings,
    options: ReadOptions,
    *,
    target: Path | None = None,
    resume: bool,
    overwrite: bool,
) -> dict[str, Any] | None:
    """Train on a file, save the model and return the report. Ranks other than 0 return None."""
    settings.check_target(target)
    leader = ranks.launched_rank() == 0
    if settings.convex and not leader:
        return None
    if settings.convex and ranks.launched_size() > 1:
        logger.warning("--model %s trains in one process. The others have ended.", settings.model)
    ranks.take_own_gpu(settings.device)
    device = pick_device(settings.device)
    if leader:
        check_outside_data(folder, source, settings)
        _check_folder(folder, resume, overwrite)
    fit = _read(source, settings, options, target)

    checkpoint = folder / FILE_NAME
    try:
        with nullcontext() if settings.convex else ranks.joined(device):
            model, report = fit(Checkpoints(folder, resume))
        if not leader:
            return None
        save(model, folder, report)
    except (KeyboardInterrupt, OSError) as error:
        if checkpoint.exists():
            error.add_note(f"To go on from {checkpoint}, repeat the command with --resume.")
        raise
    checkpoint.unlink(missing_ok=True)
    return report


def _read(
    source: str, settings: TrainSettings, options: ReadOptions, target: Path | None
) -> Callable[[Checkpoints], tuple[Classifier | Translator, dict[str, Any]]]:
    """Read the data, before any process waits for another. Return what trains on it."""
    if settings.task == "translate":
        from newtoncg.training.translate import train_translator  # sacreBLEU is slow to import.

        return partial(train_translator, read_corpus(source, settings, options, target))
    return partial(
        train_classifier, read_training_examples(source, settings, options), settings, options
    )


def check_outside_data(folder: Path, source: str, settings: TrainSettings) -> None:
    """Refuse a folder that the next reading of the data would take for a class or its texts."""
    out = folder.resolve()
    for data in None if source == "imdb" else Path(source), settings.validation:
        if isinstance(data, Path) and data.is_dir() and out.is_relative_to(data.resolve()):
            raise InputError(
                f"{folder} is inside the data folder {data}, where the model would be read as "
                "data. Choose an --out outside it."
            )


def check_writable(folder: Path) -> None:
    """Refuse, before any work, a folder that can be neither made nor written to."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"--out {folder}: {existing} is not a folder that can be written to.")


def _check_folder(folder: Path, resume: bool, overwrite: bool) -> None:
    """Refuse, before any work, a folder that cannot be written or whose content would be lost."""
    check_writable(folder)
    if (folder / FILE_NAME).exists():
        if not (resume or overwrite):
            raise InputError(
                f"{folder} holds an unfinished run. Go on with it by --resume, discard it by "
                "--overwrite, or choose another --out."
            )
        if not resume:
            logger.warning("--overwrite replaces the unfinished run in %s.", folder)
    elif holds_model(folder) and not overwrite:
        raise InputError(
            f"{folder} holds a finished model{', so there is nothing to resume' if resume else ''}."
            " Replace it by --overwrite, or choose another --out."
        )
