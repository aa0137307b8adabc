"""Training a regressor of any kind, by least squares."""

import logging
import time
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

from newtoncg.data.ngrams.tfidf import learn_scales
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError
from newtoncg.tasks.families.fine_tuning import starting_point
from newtoncg.tasks.families.posed import Posed
from newtoncg.tasks.families.scoring import part, warn_if_guessing
from newtoncg.tasks.regress.metrics import figures
from newtoncg.tasks.regress.reading import Scores, read_scores
from newtoncg.tasks.regress.regressor import OUTPUTS, Regressor, Scale
from newtoncg.tasks.report import training_record
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.problem import Grid, Problem, Split

logger = logging.getLogger(__name__)

# Squares curve more than the logistic loss does, so they want smaller values of C.
_GRID = Grid(tuple(2.0**power for power in range(-7, 9)), tolerance=0.01)
_BANDS = 3


class SquaredError:
    """The objective of a regressor. Its targets are standardised, so guessing has a loss of 1."""

    columns = 1

    def loss(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        if weights is None:
            return F.mse_loss(scores, targets)
        return (F.mse_loss(scores, targets, reduction="none") * weights[:, None]).mean()

    def figures(self, scores: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
        return {"loss": self.loss(scores.cpu().double(), targets.cpu().double()).item()}

    def calibrate(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        return scores

    def ngram_scales(
        self, counts: sparse.csr_array, targets: np.ndarray, fewest: int
    ) -> np.ndarray:
        """Favour the n-grams that tell low, middle and high values apart."""
        values = targets[:, 0]
        edges = np.quantile(values, np.arange(1, _BANDS) / _BANDS)
        bands = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        return learn_scales(counts, bands, fewest)


def pose_problem(
    examples: Scores, settings: TrainSettings, options: ReadOptions
) -> tuple[Posed, Scale, Scores]:
    """Return the problem, the scale of its targets, and the validation rows as they were read."""
    settings, start = starting_point(settings)
    options = settings.validation_options(options)
    parted = part(examples, settings, lambda file: read_scores(file, options))
    taken_back = parted.validation.labels if parted.held_out else []
    values = np.array([*parted.train.labels, *taken_back])
    if values.min() == values.max():
        raise InputError(
            f"{examples.source}: every row has the value {values[0]:g}, so there is nothing to "
            f"learn. Check --label-column{' and --limit' if settings.limit else ''}."
        )
    scale = Scale.of(values)

    def split(rows: Scores) -> Split:
        return Split.of(rows, torch.tensor(scale.scores(np.array(rows.labels))).float()[:, None])

    train = split(parted.train)
    valid = train if parted.validation is parted.train else split(parted.validation)
    if not valid.targets.square().isfinite().all():
        raise InputError(f"--validation {settings.validation} has values on another scale.")
    problem = Problem(train, valid, OUTPUTS, SquaredError(), parted.held_out, _GRID)
    return Posed(problem, settings, start, parted.identity), scale, parted.validation


def train_regressor(
    examples: Scores, settings: TrainSettings, options: ReadOptions, checkpoints: Checkpoints
) -> tuple[Regressor, dict[str, Any]]:
    """Split and fit. `options` say how to read a validation file."""
    started = time.perf_counter()
    posed, scale, validation = pose_problem(examples, settings, options)
    problem, rows = posed.problem, len(posed.problem.train.texts)
    logger.info(
        "Training %s on %d rows with values from %g to %g.",
        *(posed.settings.model, rows, scale.least, scale.most),
    )
    fitted, scores = posed.fit(checkpoints), None

    def measure(logits: torch.Tensor, targets: torch.Tensor, truth: Any = None) -> dict[str, Any]:
        answers, values = (scale.values(each[:, 0].double().numpy()) for each in (logits, targets))
        found = figures(answers, values if truth is None else np.array(truth), scale)
        return found | problem.objective.figures(logits, targets)

    if problem.validation is not problem.train:
        scores = measure(fitted.validation_logits, problem.validation.targets, validation.labels)
        logits, targets, _ = fitted.judged(problem)
        loss = problem.objective.figures(logits, targets)["loss"]
        warn_if_guessing(loss, targets.square().mean().item())
    report = training_record(posed.settings, rows, scores, started, fitted.with_crossed(measure))
    return Regressor(fitted.scorer, scale, examples.columns), report
