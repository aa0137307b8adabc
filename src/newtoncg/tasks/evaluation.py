"""Scoring a saved model of any task on a file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from newtoncg.errors import InputError
from newtoncg.tasks import registry
from newtoncg.tasks.encoding import with_trained_encoding
from newtoncg.tasks.options import settle
from newtoncg.tasks.report import Report
from newtoncg.tasks.saved import load
from newtoncg.tasks.spec import Data


def evaluate_saved(folder: Path, data: Data, device: str, given: Mapping[str, Any]) -> Report:
    """`given` holds the values of the tasks' own flags that the user set."""
    model = load(folder, device=device)
    spec = registry.find(model.task)
    owner = f"{folder}, which is a {spec.model_noun}"
    if data.target and not spec.takes_target:
        raise InputError(f"--target does not apply to {owner}.")
    spec.check_options(data.options)
    options = settle(spec.evaluate_options, given, owner)
    reading = with_trained_encoding(data.options, folder, Path(data.source))
    data = replace(data, options=replace(reading, trained_on=model.columns))
    try:
        rows = spec.read(data, model)
    except InputError as error:
        error.add_note(f"{folder} is a {spec.model_noun}, so DATA must hold {spec.data_noun}.")
        raise
    return spec.evaluate(model, rows, options)
