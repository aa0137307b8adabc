"""Training a classifier of any kind, from examples to calibrated probabilities."""

from dataclasses import replace

import torch

from newtoncg.data.corpora.examples import Examples
from newtoncg.errors import InputError
from newtoncg.inference.calibration import fit_temperature
from newtoncg.models.linear import per_class
from newtoncg.tasks.classify.classifier import Classifier
from newtoncg.tasks.classify.objective import CrossEntropy, figures
from newtoncg.tasks.families.auto import fit
from newtoncg.tasks.families.run import Trained
from newtoncg.tasks.families.text_run import Measure, Rows, TextRun, warn_if_guessing
from newtoncg.tasks.metrics import unseen_labels
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.problem import Fitted, Grid, Problem, Split

# The rows of features of pairs are longer than those of single texts, so they want a smaller C.
_PAIR_GRID = Grid((0.0625, 0.25, *Grid().values), tolerance=0.05)


def prepare(data: Data | Examples, settings: TrainSettings) -> TextRun:
    return TextRun(data, settings, pose_problem, finish)


def train_classifier(examples: Examples, settings: TrainSettings) -> Trained:
    return fit(prepare(examples, settings), Checkpoints())


def pose_problem(rows: Rows, settings: TrainSettings, known: list[str]) -> Problem:
    """The `known` labels of a model being fine-tuned stay, unless the data brings a new one."""
    present = set(rows.labels)
    labels = list(known) if present <= set(known) else sorted(present)
    if len(labels) < 2:
        raise InputError(
            f"{rows.train.source}: every row has the label {labels[0]!r}, and a classifier needs "
            f"two. Check --label-column{' and --limit' if settings.limit else ''}."
        )
    unseen_labels(rows.validation.source, rows.validation.labels, labels, "They are left out.")
    index = {label: index for index, label in enumerate(labels)}

    def split(examples: Examples) -> Split:
        kept = examples.select(row for row, label in enumerate(examples.labels) if label in index)
        return Split.of(kept, torch.tensor([index[label] for label in kept.labels]))

    train, weights = split(rows.train), None
    valid = train if rows.validation is rows.train else split(rows.validation)
    if settings.class_weight == "balanced":
        weights = 1 / train.targets.bincount(minlength=len(labels)).clamp(min=1)
        weights /= weights[train.targets].mean()
    smoothing = 0.0 if settings.convex else settings.label_smoothing
    objective = CrossEntropy(len(labels), weights, smoothing)
    problem = Problem(train, valid, labels, objective, rows.held_out)
    return replace(problem, grid=_PAIR_GRID) if problem.paired else problem


def finish(rows: Rows, problem: Problem, fitted: Fitted) -> tuple[Classifier, Measure]:
    temperature = 1.0

    def measure(logits: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
        return {"rows": len(targets), **figures(per_class(logits) / temperature, targets)}

    if problem.validation is not problem.train:
        logits, targets, weights = fitted.predictions(problem)
        temperature = fit_temperature(per_class(logits), targets, weights)
        shares = problem.train.targets.bincount(minlength=len(problem.labels))
        assert isinstance(problem.objective, CrossEntropy)
        if problem.objective.class_weights is not None:
            shares = shares * problem.objective.class_weights
        warn_if_guessing(problem, per_class(logits) / temperature, targets, shares.log())
    return Classifier(fitted.scorer, problem.labels, temperature, rows.train.columns), measure
