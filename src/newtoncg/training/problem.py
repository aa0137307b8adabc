"""What a fitter is given and what it returns, whatever the task and the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from scipy import sparse

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.text.pairing import is_pair
from newtoncg.inference.scorers.scorer import Scorer

_FEW_ROWS = 2000

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Objective(Protocol):
    """What a task wants of the row of scores that a model gives each text."""

    @property
    def columns(self) -> int:
        """How many scores a linear model gives. A network gives one for each label."""

    def loss(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return the mean loss to train by, which is convex in the scores.

        `weights`, one for each row, are passed only if the task's `Split` has them.
        """

    def figures(self, scores: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
        """Return what is recorded of held-out rows: `loss`, and perhaps `accuracy` and others."""
        return {"loss": self.loss(scores.cpu().double(), targets.cpu().double()).item()}

    def calibrate(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Adjust held-out scores as the finished model's will be, so that C is chosen fairly."""
        return scores

    def ngram_scales(
        self, counts: sparse.csr_array, targets: np.ndarray, fewest: int
    ) -> np.ndarray:
        """Return a float32 scale for each n-gram, which is 0 for those in under `fewest` texts."""

    def among(
        self, labels: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None
    ) -> tuple[Loss, torch.Tensor]:
        """Of very many columns, return the loss and the targets for `labels`, (rows, slots)."""
        raise TypeError(f"{type(self).__name__} has too few columns to choose among")


@dataclass(frozen=True)
class Split:
    """Texts, and a row of `targets` for each, in the form that the objective takes."""

    texts: list[str]
    targets: torch.Tensor
    weights: torch.Tensor | None = None

    @classmethod
    def of(cls, examples: Examples, targets: torch.Tensor) -> Self:
        weights = torch.tensor(examples.weights) if examples.weights else None
        return cls(examples.texts, targets, weights)

    def select(self, rows: Sequence[int]) -> "Split":
        weights = None if self.weights is None else self.weights[rows]
        return Split([self.texts[row] for row in rows], self.targets[rows], weights)


def weighted_loss(objective: Objective, weights: torch.Tensor | None) -> Loss:
    return objective.loss if weights is None else partial(objective.loss, weights=weights)


def validation_figures(
    objective: Objective,
    scores: torch.Tensor,
    targets: torch.Tensor,
    weights: torch.Tensor | None,
    *,
    calibrated: bool,
) -> dict[str, float]:
    """Return the figures by which C or an epoch is chosen. The loss heeds the rows' weights."""
    if weights is None:
        scores = objective.calibrate(scores, targets) if calibrated else scores
        return objective.figures(scores, targets)
    scores = objective.calibrate(scores, targets, weights) if calibrated else scores
    loss = objective.loss(scores, targets, weights / weights.mean()).item()
    return objective.figures(scores, targets) | {"loss": loss}


class Grid(NamedTuple):
    """The values of C that a linear model tries, in order, and how nearly it solves for each."""

    values: tuple[float, ...] = (1.0, 4.0, 16.0, 64.0, 256.0, 1024.0)
    tolerance: float = 0.5


@dataclass(frozen=True)
class Problem:
    """Texts to be mapped to scores, ready to fit. `labels` name a network's outputs.

    `validation` is never empty: when the data is too small to spare a row, it is `train` itself.
    `held_out` says that the validation rows were cut from the training data, so that a final fit
    may take them back. `first_scores` are where training starts from, if not from zeros.
    """

    train: Split
    validation: Split
    labels: list[str]
    objective: Objective
    held_out: bool = True
    grid: Grid = Grid()  # noqa: RUF009 - it cannot change
    first_scores: torch.Tensor | None = None
    aside: tuple[Split, ...] = ()

    def set_aside(self, count: int) -> "Problem":
        """Take the last rows out of `validation`, so that only a final fit has them."""
        rows = list(range(len(self.validation.texts)))
        validation, aside = map(self.validation.select, (rows[:-count], rows[-count:]))
        return replace(self, validation=validation, aside=(aside,))

    @property
    def paired(self) -> bool:
        return is_pair(self.train.texts[0])

    @cached_property
    def all_rows(self) -> Split:
        """The training rows, then the validation rows, then any that are set aside."""
        parts = self.train, self.validation, *self.aside
        weights = [part.weights for part in parts if part.weights is not None]
        return Split(
            [text for part in parts for text in part.texts],
            torch.cat([part.targets for part in parts]),
            torch.cat(weights) if weights else None,
        )

    @property
    def final_rows(self) -> Split:
        """The rows that a final fit may learn from."""
        return self.all_rows if self.held_out else self.train

    @property
    def few_rows(self) -> bool:
        return len(self.final_rows.texts) < _FEW_ROWS


class Predictions(NamedTuple):
    """Scores for rows, each by a model that had not seen the row, and their targets."""

    logits: torch.Tensor
    targets: torch.Tensor
    weights: torch.Tensor | None


@dataclass(frozen=True)
class Fitted:
    """A trained scorer, logits for validation rows it had not seen, and JSON values to report.

    `crossed` holds the scores of cross-validation, if the validation rows were too few to go by.
    """

    scorer: Scorer
    validation_logits: torch.Tensor
    details: dict[str, Any]
    crossed: Predictions | None = None

    def predictions(self, problem: Problem) -> Predictions:
        """Return the most rows that there are to calibrate on."""
        rows = problem.validation
        return self.crossed or Predictions(self.validation_logits, rows.targets, rows.weights)
