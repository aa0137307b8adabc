"""Training a classifier of any kind, from examples to calibrated probabilities."""

import logging
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from newtoncg.data.examples import Examples
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.read import read_examples
from newtoncg.inference.calibration import fit_temperature
from newtoncg.inference.classifier import Classifier
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.neural import fit_neural
from newtoncg.training.prepare import make_problem
from newtoncg.training.problem import figures
from newtoncg.training.settings import TrainSettings, flag
from newtoncg.training.start import Start

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """A classifier, and JSON values that tell how it was made and how well it validates."""

    classifier: Classifier
    report: dict[str, Any]


def train_classifier(
    examples: Examples,
    settings: TrainSettings,
    options: ReadOptions = NO_OPTIONS,
    checkpoints: Checkpoints | None = None,
) -> Trained:
    """Split, fit and calibrate. `options` say how to read a validation file."""
    started = time.perf_counter()
    start = Start.load(settings.init_from) if settings.init_from else None
    settings = start.adopt(settings) if start else settings
    for reason in settings.unused():
        logger.warning("%s.", reason)
    validation = None
    if isinstance(settings.validation, Path):
        known_labels = sorted({*examples.labels, *(start.labels if start else ())})
        validation = read_examples(settings.validation, options, known_labels=known_labels)
    checkpoints = checkpoints or Checkpoints()
    checkpoints.identity |= _identity(settings, examples, validation)

    problem = make_problem(examples, settings, validation, start.labels if start else ())
    rows, targets = len(problem.train.texts), problem.validation.targets
    logger.info("Training %s on %d rows with %d labels.", settings.model, rows, len(problem.labels))
    if settings.convex:
        from newtoncg.training.convex import fit_convex  # Its libraries are slow to import.

        fitted = fit_convex(problem, settings, checkpoints)
    else:
        fitted = fit_neural(problem, settings, checkpoints, start)

    temperature, scores = 1.0, None
    if problem.validation is not problem.train:
        temperature = fit_temperature(fitted.validation_logits, targets)
        scores = {"rows": len(targets), **figures(fitted.validation_logits / temperature, targets)}
    report = {
        "model": settings.model,
        "optimizer": settings.optimizer,
        "train_rows": rows,
        "validation": scores,
        "train_seconds": time.perf_counter() - started,
        "cached_fraction": 0.0,
        **fitted.details,
        "settings": _as_json(settings),
    }
    return Trained(Classifier(fitted.scorer, problem.labels, temperature, examples.columns), report)


def _identity(
    settings: TrainSettings, examples: Examples, validation: Examples | None
) -> dict[str, Any]:
    """Name what a resumed run must share with the first. It may move to another device."""
    identity = {flag(name): value for name, value in _as_json(settings).items() if name != "device"}
    identity["the training data"] = fingerprint(examples.texts, examples.labels)
    if validation is not None:
        identity["--validation"] = fingerprint(validation.texts, validation.labels)
    return identity


def _as_json(settings: TrainSettings) -> dict[str, Any]:
    values = asdict(settings).items()
    return {name: str(value) if isinstance(value, Path) else value for name, value in values}
