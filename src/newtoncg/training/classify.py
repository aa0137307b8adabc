"""Training a classifier of any kind, from examples to calibrated probabilities."""

import logging
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.inference.calibration import fit_temperature
from newtoncg.inference.classifier import Classifier
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.neural import fit_neural
from newtoncg.training.prepare import make_problem
from newtoncg.training.problem import Problem, figures
from newtoncg.training.settings import TrainSettings
from newtoncg.training.start import Start

logger = logging.getLogger(__name__)

_HARDLY_BETTER = 0.97


class Trained(NamedTuple):
    """A classifier, and JSON values that tell how it was made and how well it validates."""

    classifier: Classifier
    report: dict[str, Any]


class Posed(NamedTuple):
    """A problem, the settings as `start` shapes them, and what a resumed run must share."""

    problem: Problem
    settings: TrainSettings
    start: Start | None
    identity: dict[str, Any]


def read_training_examples(source: str, settings: TrainSettings, options: ReadOptions) -> Examples:
    """Read the data, with its labels spelled as the model to fine-tune spells them."""
    known_labels = Start.load(settings.init_from).labels if settings.init_from else ()
    return read_examples(source, options, known_labels=known_labels)


def train_classifier(
    examples: Examples,
    settings: TrainSettings,
    options: ReadOptions = NO_OPTIONS,
    checkpoints: Checkpoints | None = None,
) -> Trained:
    """Split, fit and calibrate. `options` say how to read a validation file."""
    started = time.perf_counter()
    problem, settings, start, identity = pose_problem(examples, settings, options)
    checkpoints = checkpoints or Checkpoints()
    checkpoints.identity |= identity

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
        logits = fitted.validation_logits / temperature
        scores = {"rows": len(targets), **figures(logits, targets)}
        _warn_if_guessing(problem, logits)
    report = {
        "model": settings.model,
        "optimizer": settings.optimizer,
        "train_rows": rows,
        "validation": scores,
        "train_seconds": time.perf_counter() - started,
        "cached_fraction": 0.0,
        **fitted.details,
        "settings": settings.as_json(),
    }
    return Trained(Classifier(fitted.scorer, problem.labels, temperature, examples.columns), report)


def _warn_if_guessing(problem: Problem, logits: torch.Tensor) -> None:
    """Set the validation loss against that of always answering with the classes' shares."""
    targets, weights = problem.validation.targets, problem.class_weights
    counts = problem.train.targets.bincount(minlength=len(problem.labels))
    shares = counts if weights is None else counts * weights
    blind = figures(shares.log().expand_as(logits), targets, weights)["loss"]
    if figures(logits, targets, weights)["loss"] > _HARDLY_BETTER * blind:
        logger.warning(
            "The model does hardly better on the validation rows than one that ignores the text. "
            "Check the text and label columns with newtoncg inspect, or train on more rows or "
            "for longer."
        )


def pose_problem(examples: Examples, settings: TrainSettings, options: ReadOptions) -> Posed:
    """Open the model to fine-tune and the validation file, if there are any, and split."""
    start = Start.load(settings.init_from) if settings.init_from else None
    settings = start.adopt(settings) if start else settings
    for reason in settings.unused():
        logger.warning("%s.", reason)
    identity = settings.identity()
    identity["the training data"] = fingerprint(examples.texts, examples.labels)
    validation = None
    if isinstance(settings.validation, Path):
        known_labels = sorted({*examples.labels, *(start.labels if start else ())})
        validation = read_examples(settings.validation, options, known_labels=known_labels)
        identity["--validation"] = fingerprint(validation.texts, validation.labels)
    problem = make_problem(examples, settings, validation, start.labels if start else ())
    return Posed(problem, settings, start, identity)
