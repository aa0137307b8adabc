"""Training a multi-label classifier of any kind, from examples to thresholds."""

import logging
import time
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import torch

from newtoncg.data.limits import MAX_LABEL_CELLS
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError
from newtoncg.tasks.families.fine_tuning import Start, starting_point
from newtoncg.tasks.families.posed import Posed
from newtoncg.tasks.families.scoring import part, warn_if_guessing
from newtoncg.tasks.families.text_task import read_all
from newtoncg.tasks.multilabel.labeller import Labeller
from newtoncg.tasks.multilabel.metrics import Tally, marks, unseen_labels
from newtoncg.tasks.multilabel.objective import BinaryCrossEntropy
from newtoncg.tasks.multilabel.reading import LabelSets, read_label_sets
from newtoncg.tasks.multilabel.thresholds import fit_thresholds
from newtoncg.tasks.report import training_record
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.problem import Grid, Problem, Split

logger = logging.getLogger(__name__)

# The thresholds are fitted on a trial's scores, so those must be near the final model's.
_GRID = Grid((0.5, 1.5, 4.0, 16.0, 64.0, 256.0, 1024.0), tolerance=0.1)


def read_training_rows(data: Data, settings: TrainSettings) -> LabelSets:
    """Read the data, with its labels spelled as the model to fine-tune spells them."""
    start = Start.load(settings)
    return read_all(data, read_label_sets, start.labels if start else ())


def pose_problem(examples: LabelSets, settings: TrainSettings, options: ReadOptions) -> Posed:
    """Split so that each row's rarest label is trained on. A saved model's labels stay."""
    settings, start = starting_point(settings)
    counts, old = Counter(chain.from_iterable(examples.labels)), start.labels if start else []
    options = settings.validation_options(options)
    parted = part(
        examples,
        settings,
        lambda file: read_label_sets(file, options, sorted({*counts, *old})),
        lambda labels: min(labels, key=counts.__getitem__, default=""),
    )
    rows = parted.train.labels + (parted.validation.labels if parted.held_out else [])
    present = set(chain.from_iterable(rows))
    labels = list(old) if present <= set(old) else sorted(present)
    _check_size(examples.source, rows, len(labels))
    unseen_labels(parted.validation, labels, "They are left out.")

    def split(part: LabelSets) -> Split:
        return Split.of(part, torch.from_numpy(marks(part.labels, labels)))

    train = split(parted.train)
    valid = train if parted.validation is parted.train else split(parted.validation)
    shares = ((train.targets > 0).sum(dim=0) + 0.5) / ((train.targets >= 0).sum(dim=0) + 1)
    objective = BinaryCrossEntropy.for_shares(shares)
    problem = Problem(train, valid, labels, objective, parted.held_out, _GRID, shares.logit())
    return Posed(problem, settings, start, parted.identity)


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


def train_labeller(
    examples: LabelSets, settings: TrainSettings, options: ReadOptions, checkpoints: Checkpoints
) -> tuple[Labeller, dict[str, Any]]:
    """Split, fit and set the thresholds. `options` say how to read a validation file."""
    started = time.perf_counter()
    posed = pose_problem(examples, settings, options)
    problem, settings = posed.problem, posed.settings
    rows, labels = len(problem.train.texts), problem.labels
    logger.info("Training %s on %d rows with %d labels.", settings.model, rows, len(labels))
    fitted, scores = posed.fit(checkpoints), None
    always = all(examples.labels)
    model = Labeller(fitted.scorer, labels, [0.5] * len(labels), always, examples.columns)

    def measure(logits: torch.Tensor, targets: torch.Tensor) -> dict[str, Any]:
        tally, probabilities = Tally(len(labels)), logits.sigmoid().numpy()
        tally.add(probabilities, model.choose(probabilities), targets.numpy())
        return tally.figures() | problem.objective.figures(logits, targets)

    if problem.validation is not problem.train:
        logits, targets, _ = fitted.judged(problem)
        model = replace(model, thresholds=fit_thresholds(logits.numpy(), targets.numpy()))
        scores = measure(fitted.validation_logits, problem.validation.targets)
        assert problem.first_scores is not None
        loss, blind = (
            problem.objective.figures(each, targets)["loss"]
            for each in (logits, problem.first_scores.expand_as(logits))
        )
        warn_if_guessing(loss, blind)
    return model, training_record(settings, rows, scores, started, fitted.with_crossed(measure))
