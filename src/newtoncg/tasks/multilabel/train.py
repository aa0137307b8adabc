"""Training a multi-label classifier of any kind, from examples to thresholds."""

from dataclasses import replace
from itertools import chain
from typing import Any

import torch

from newtoncg.data.limits import MAX_LABEL_CELLS
from newtoncg.errors import InputError
from newtoncg.tasks.families.text_run import Measure, Rows, TextRun, warn_if_guessing
from newtoncg.tasks.metrics import unseen_labels
from newtoncg.tasks.multilabel.labeller import Labeller
from newtoncg.tasks.multilabel.metrics import Tally, marks
from newtoncg.tasks.multilabel.objective import BinaryCrossEntropy
from newtoncg.tasks.multilabel.reading import LabelSets
from newtoncg.tasks.multilabel.thresholds import fit_thresholds
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.problem import Fitted, Grid, Problem, Split

# The thresholds are fitted on a trial's scores, so those must be near the final model's.
_GRID = Grid((0.5, 1.5, 4.0, 16.0, 64.0, 256.0, 1024.0), tolerance=0.1)
_MOST_WEIGHT = 4.0


def prepare(data: Data, settings: TrainSettings) -> TextRun:
    return TextRun(data, settings, pose_problem, finish)


def pose_problem(sides: Rows, settings: TrainSettings, old: list[str]) -> Problem:
    """A saved model's `old` labels stay, unless the data brings a new one."""
    rows, held = sides.labels, sides.validation
    present = set(chain.from_iterable(rows))
    labels = list(old) if present <= set(old) else sorted(present)
    _check_size(sides.train.source, rows, len(labels))
    unseen_labels(held.source, chain(*held.labels), labels, "They are left out.")

    def split(part: LabelSets) -> Split:
        return Split.of(part, torch.from_numpy(marks(part.labels, labels)))

    train = split(sides.train)
    valid = train if sides.validation is sides.train else split(sides.validation)
    shares = ((train.targets > 0).sum(dim=0) + 0.5) / ((train.targets >= 0).sum(dim=0) + 1)
    weights = (shares.mean() / shares).sqrt().clamp(1 / _MOST_WEIGHT, _MOST_WEIGHT)
    objective = BinaryCrossEntropy(weights)
    return Problem(train, valid, labels, objective, sides.held_out, _GRID, shares.logit())


def _check_size(source: str, rows: list[tuple[str, ...]], labels: int) -> None:
    if len(set(rows)) < 2:
        raise InputError(
            f"{source}: every row has the labels {list(rows[0])}, so there is nothing to learn. "
            "Check --label-column, and --limit if it is given."
        )
    if len(rows) * labels > MAX_LABEL_CELLS:
        raise InputError(
            f"{source}: {len(rows):,} rows times {labels:,} labels is past the limit of "
            f"{MAX_LABEL_CELLS:,}. Drop rare labels, or pass --limit {MAX_LABEL_CELLS // labels}."
        )


def finish(sides: Rows, problem: Problem, fitted: Fitted) -> tuple[Labeller, Measure]:
    """Set the thresholds."""
    labels, always = problem.labels, all(sides.labels)
    model = Labeller(fitted.scorer, labels, [0.5] * len(labels), always, sides.train.columns)

    def measure(logits: torch.Tensor, targets: torch.Tensor) -> dict[str, Any]:
        tally, probabilities = Tally(len(labels)), logits.sigmoid().numpy()
        tally.add(probabilities, model.choose(probabilities), targets.numpy())
        return tally.figures() | problem.objective.figures(logits, targets)

    if problem.validation is not problem.train:
        logits, targets, _ = fitted.predictions(problem)
        model = replace(model, thresholds=fit_thresholds(logits.numpy(), targets.numpy()))
        assert problem.first_scores is not None
        warn_if_guessing(problem, logits, targets, problem.first_scores)
    return model, measure
