"""Saving a model to a folder, and opening it again."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from newtoncg.data.options import ColumnNames
from newtoncg.errors import InputError
from newtoncg.inference.classifier import Classifier
from newtoncg.inference.device import pick_device
from newtoncg.inference.folder import MANIFEST, UPGRADE, damage_reported, read_folder, write_folder
from newtoncg.inference.translator import Translator

# By name, so that opening one kind does not import the libraries of the others.
_SCORERS = {
    "neural": "newtoncg.inference.neural:NeuralScorer",
    "ngram": "newtoncg.inference.ngram:NgramScorer",
    "pretrained": "newtoncg.inference.pretrained:PretrainedScorer",
}


def holds_model(folder: Path) -> bool:
    """Say whether saving to this folder would replace a finished model."""
    return (folder / MANIFEST).exists()


def save(model: Classifier | Translator, folder: Path, training: dict[str, Any]) -> None:
    """Write the model. `training` records how it was made, and is never read back."""
    description: dict[str, Any] = {"written_by": f"newtoncg {version('newtoncg')}"}
    if isinstance(model, Translator):
        parts = model.to_parts()
        description |= {"task": "translate", "kind": model.kind}
    else:
        parts = model.scorer.to_parts()
        description |= {"task": "classify", "kind": model.scorer.kind}
        description |= {"labels": list(model.labels), "temperature": model.temperature}
    description |= {"columns": asdict(model.columns), "training": training}
    write_folder(folder, description, parts)


def load(
    folder: str | os.PathLike[str], *, device: str | torch.device = "auto"
) -> Classifier | Translator:
    """Open the model that `newtoncg train --out FOLDER` saved. This needs no network.

    A classifier has `labels`, `predict(texts)` and `predict_proba(texts)`, and a translator has
    `predict(texts, beam=5)`. A folder that is missing, damaged or from a newer release raises a
    `ValueError` that says so.
    """
    folder, device = Path(folder).expanduser(), pick_device(device)
    manifest, parts = read_folder(folder)
    with damage_reported(folder):
        task, kind = manifest["task"], manifest["kind"]
        columns = _column_names(**manifest.get("columns", {}))
        if task == "translate" and kind == Translator.kind:
            return Translator.from_parts(parts, device, columns)
        if task != "classify" or kind not in _SCORERS:
            raise InputError(f"{folder}: this newtoncg has no {kind!r} model to {task}; {UPGRADE}")
        scorer = resolve_name(_SCORERS[kind]).from_parts(parts, device)
        classifier = Classifier(scorer, manifest["labels"], manifest["temperature"], columns)
        _check(classifier)
    return classifier


def _column_names(text: Sequence[str] = (), label: str = "") -> ColumnNames:
    if isinstance(text, str) or not all(isinstance(name, str) for name in (*text, label)):
        raise ValueError("the columns must be a list of names for the text and one for the label")
    return ColumnNames(tuple(text), label)


def _check(classifier: Classifier) -> None:
    """Catch slips in what people edit by hand, such as labels that they rename."""
    labels = classifier.labels
    with torch.no_grad():
        classes = classifier.scorer.logits([""]).shape[1]
    names = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
    if not (names and len(set(labels)) == len(labels) == classes):
        raise ValueError(f"the labels must be {classes} different strings")
    if not 0 < classifier.temperature < math.inf:
        raise ValueError("the temperature must be a positive number")
