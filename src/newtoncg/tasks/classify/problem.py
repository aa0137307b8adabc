"""From examples to a problem: the sample, the labels, the split and the class weights."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.split import hold_out, sample
from newtoncg.errors import InputError
from newtoncg.tasks.classify.objective import CrossEntropy
from newtoncg.tasks.families.scoring import warn_of_leaks
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.problem import Grid, Problem, Split

logger = logging.getLogger(__name__)

# The rows of features of pairs are longer than those of single texts, so they want a smaller C.
_PAIR_GRID = Grid((0.0625, 0.25, *Grid().values), tolerance=0.05)


def make_problem(
    examples: Examples,
    settings: TrainSettings,
    validation: Examples | None = None,
    known_labels: Sequence[str] = (),
) -> Problem:
    """Split the examples, unless `validation` holds the rows of `--validation FILE`.

    The labels of a model being fine-tuned, `known_labels`, stay unless the data brings a new one.
    """
    examples = examples.select(sample(len(examples), settings.limit, settings.seed))
    present = set(examples.labels)
    labels = list(known_labels) if present <= set(known_labels) else sorted(present)
    if len(labels) < 2:
        raise InputError(
            f"{examples.source}: every row has the label {labels[0]!r}, and a classifier needs "
            f"two. Check --label-column{' and --limit' if settings.limit else ''}."
        )

    rows = range(len(examples))
    if validation is not None:
        train = _select(examples, rows, labels)
        valid = _given_validation(validation, train, labels)
    else:
        assert not isinstance(settings.validation, Path)
        held = hold_out(examples.texts, examples.labels, settings.validation, settings.seed)
        train = _select(examples, (row for row in rows if row not in held), labels)
        valid = _select(examples, sorted(held), labels) if held else train
    if valid is train:
        logger.warning("No label has two different texts, so no row is left to validate on.")
    weights = _balanced(train.targets, len(labels)) if settings.class_weight == "balanced" else None
    smoothing = 0.0 if settings.convex else settings.label_smoothing
    objective = CrossEntropy(len(labels), weights, smoothing)
    held_out = validation is None and valid is not train
    problem = Problem(train, valid, labels, objective, held_out)
    return replace(problem, grid=_PAIR_GRID) if problem.paired else problem


def _select(examples: Examples, rows: Iterable[int], labels: list[str]) -> Split:
    chosen, index = examples.select(rows), {label: index for index, label in enumerate(labels)}
    return Split.of(chosen, torch.tensor([index[label] for label in chosen.labels]))


def _given_validation(examples: Examples, train: Split, labels: list[str]) -> Split:
    """Leave out rows that no model could get right, and warn of rows that flatter any."""
    unseen = set(examples.labels) - set(labels)
    rows = [row for row, label in enumerate(examples.labels) if label not in unseen]
    names = ", ".join(map(repr, sorted(unseen)[:5])) + (", ..." if len(unseen) > 5 else "")
    if not rows:
        raise InputError(
            f"--validation {examples.source}: the training rows have none of its labels ({names})."
        )
    if unseen:
        logger.warning(
            "%s: left out %d rows whose labels the training rows lack: %s.",
            *(examples.source, len(examples) - len(rows), names),
        )
    warn_of_leaks(examples.source, (examples.texts[row] for row in rows), train.texts)
    return _select(examples, rows, labels)


def _balanced(targets: torch.Tensor, classes: int) -> torch.Tensor:
    """Weigh classes inversely to their size, such that the rows' weights average 1."""
    weights = 1 / targets.bincount(minlength=classes).clamp(min=1)
    return weights / weights[targets].mean()
