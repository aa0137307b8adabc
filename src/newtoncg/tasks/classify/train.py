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
from newtoncg.models.linear import per_class
from newtoncg.tasks.classify.classifier import Classifier
from newtoncg.tasks.classify.objective import CrossEntropy, figures
from newtoncg.tasks.classify.problem import make_problem
from newtoncg.tasks.families.fine_tuning import Start, starting_point
from newtoncg.tasks.families.posed import Posed
from newtoncg.tasks.families.scoring import warn_if_guessing
from newtoncg.tasks.families.text_task import read_all
from newtoncg.tasks.report import training_record
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.problem import Problem

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    """A classifier, and JSON values that tell how it was made and how well it validates."""

    model: Classifier
    report: dict[str, Any]


def read_training_examples(data: Data, settings: TrainSettings) -> Examples:
    """Read the data, with its labels spelled as the model to fine-tune spells them."""
    start = Start.load(settings)
    return read_all(
        data,
        lambda source, options, known: read_examples(source, options, known_labels=known),
        start.labels if start else (),
    )


def train_classifier(
    examples: Examples,
    settings: TrainSettings,
    options: ReadOptions = NO_OPTIONS,
    checkpoints: Checkpoints | None = None,
) -> Trained:
    """Split, fit and calibrate. `options` say how to read a validation file."""
    started = time.perf_counter()
    posed = pose_problem(examples, settings, options)
    problem, settings = posed.problem, posed.settings
    rows = len(problem.train.texts)
    logger.info("Training %s on %d rows with %d labels.", settings.model, rows, len(problem.labels))
    fitted = posed.fit(checkpoints or Checkpoints())

    temperature, scores = 1.0, None

    def measure(logits: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
        return {"rows": len(targets), **figures(per_class(logits) / temperature, targets)}

    if problem.validation is not problem.train:
        logits, targets, weights = fitted.judged(problem)
        temperature = fit_temperature(per_class(logits), targets, weights)
        scores = measure(fitted.validation_logits, problem.validation.targets)
        _warn_if_guessing(problem, per_class(logits) / temperature, targets)
    report = training_record(settings, rows, scores, started, fitted.with_crossed(measure))
    return Trained(Classifier(fitted.scorer, problem.labels, temperature, examples.columns), report)


def _warn_if_guessing(problem: Problem, logits: torch.Tensor, targets: torch.Tensor) -> None:
    """Set the validation loss against that of always answering with the classes' shares."""
    assert isinstance(problem.objective, CrossEntropy)
    weights = problem.objective.class_weights
    counts = problem.train.targets.bincount(minlength=len(problem.labels))
    shares = counts if weights is None else counts * weights
    blind = figures(shares.log().expand_as(logits), targets, weights)["loss"]
    warn_if_guessing(figures(logits, targets, weights)["loss"], blind)


def pose_problem(examples: Examples, settings: TrainSettings, options: ReadOptions) -> Posed:
    """Open the model to fine-tune and the validation file, if there are any, and split."""
    settings, start = starting_point(settings)
    identity = settings.identity()
    identity["the training data"] = fingerprint(examples.texts, examples.labels)
    validation = None
    if isinstance(settings.validation, Path):
        known_labels = sorted({*examples.labels, *(start.labels if start else ())})
        options = settings.validation_options(options)
        validation = read_examples(settings.validation, options, known_labels=known_labels)
        identity["--validation"] = fingerprint(validation.texts, validation.labels)
    problem = make_problem(examples, settings, validation, start.labels if start else ())
    return Posed(problem, settings, start, identity)
