"""Opening a saved model of any task for a file, and scoring it on one."""

import codecs
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.source import is_utf8
from newtoncg.errors import InputError
from newtoncg.inference.cuts import cuts_summed
from newtoncg.storage.model_folder import damage_reported, read_manifest
from newtoncg.tasks import registry
from newtoncg.tasks.options import settle
from newtoncg.tasks.report import Report
from newtoncg.tasks.saved import load
from newtoncg.tasks.spec import Data, Model

logger = logging.getLogger(__name__)


@cuts_summed()
def evaluate_saved(folder: Path, data: Data, device: str, given: Mapping[str, Any]) -> Report:
    """`given` holds the values of the tasks' own flags that the user set."""
    model = load(folder, device=device)
    spec = registry.find(model.task)
    owner = f"{folder}, which is a {spec.model_noun}"
    if data.target and not spec.takes_target:
        raise InputError(f"--target does not apply to {owner}.")
    options = settle(spec.evaluate_options, given, owner)
    data = replace(data, options=as_trained(data.options, model, folder, Path(data.source)))
    try:
        rows = spec.read(data, model)
    except InputError as error:
        error.add_note(f"{folder} is a {spec.model_noun}, so DATA must hold {spec.data_noun}.")
        raise
    return spec.evaluate(model, rows, options)


def as_trained(options: ReadOptions, model: Model, folder: Path, source: Path) -> ReadOptions:
    """Prefer the model's columns, and fall back on training's `--encoding` if a file is not UTF-8.

    One that is stays so, because an encoding such as cp1252 would garble it without an error.
    A pipe cannot be tried first.
    """
    registry.find(model.task).check_options(options)
    options = replace(options, trained_on=model.columns)
    with damage_reported(folder):
        inputs = read_manifest(folder.expanduser()).get("inputs", {})
        trained = inputs.get("--encoding", NO_OPTIONS.encoding)
        if options.encoding != NO_OPTIONS.encoding or codecs.lookup(trained).name == "utf-8":
            return options
    files = source.rglob("*") if source.is_dir() else [source, Path(options.labels or source)]
    if all(is_utf8(file) for file in files if file.is_file() and not file.name.startswith(".")):
        return options
    logger.info(
        "%s is not UTF-8, so it is read with --encoding %s, as in training.", source, trained
    )
    return replace(options, encoding=trained)
