"""Training a regressor of any kind, by least squares."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

from newtoncg.data.ngrams.tfidf import learn_scales
from newtoncg.errors import InputError
from newtoncg.tasks.families.text_run import Measure, Rows, TextRun, warn_if_guessing
from newtoncg.tasks.regress.metrics import figures
from newtoncg.tasks.regress.reading import Scores
from newtoncg.tasks.regress.regressor import Regressor, Scale
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.problem import Fitted, Grid, Objective, Problem, Split

# Squares curve more than the logistic loss does, so they want smaller values of C.
_GRID = Grid(tuple(2.0**power for power in range(-7, 9)), tolerance=0.01)
_BANDS = 3


class SquaredError(Objective):
    """The objective of a regressor. Its targets are standardised, so guessing has a loss of 1."""

    columns = 1

    def loss(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        if weights is None:
            return F.mse_loss(scores, targets)
        return (F.mse_loss(scores, targets, reduction="none") * weights[:, None]).mean()

    def ngram_scales(
        self, counts: sparse.csr_array, targets: np.ndarray, fewest: int
    ) -> np.ndarray:
        """Favour the n-grams that tell low, middle and high values apart."""
        values = targets[:, 0]
        edges = np.quantile(values, np.arange(1, _BANDS) / _BANDS)
        bands = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        return learn_scales(counts, bands, fewest)


def prepare(data: Data | Scores, settings: TrainSettings) -> TextRun:
    return TextRun(data, settings, pose_problem, finish)


def pose_problem(rows: Rows, settings: TrainSettings, known: list[str]) -> Problem:
    if len(set(rows.labels)) == 1:
        raise InputError(
            f"{rows.train.source}: every row has the value {rows.labels[0]:g}, so there is nothing "
            f"to learn. Check --label-column{' and --limit' if settings.limit else ''}."
        )
    scale = Scale.of(np.array(rows.labels))

    def split(side: Scores) -> Split:
        return Split.of(side, torch.tensor(scale.scores(np.array(side.labels))).float()[:, None])

    train = split(rows.train)
    valid = train if rows.validation is rows.train else split(rows.validation)
    if not valid.targets.square().isfinite().all():
        raise InputError(f"--validation {settings.validation} has values on another scale.")
    return Problem(train, valid, Regressor.labels, SquaredError(), rows.held_out, _GRID)


def finish(rows: Rows, problem: Problem, fitted: Fitted) -> tuple[Regressor, Measure]:
    scale = Scale.of(np.array(rows.labels))

    def measure(logits: torch.Tensor, targets: torch.Tensor) -> dict[str, Any]:
        scores, truth = (each[:, 0].double().numpy() for each in (logits, targets))
        found = figures(scale.values(scores), scale.mean + scale.deviation * truth, scale)
        return found | problem.objective.figures(logits, targets)

    if problem.validation is not problem.train:
        warn_if_guessing(problem, *fitted.predictions(problem)[:2], torch.zeros(1))
    return Regressor(fitted.scorer, scale, rows.train.columns), measure
