"""What a fitter is given and what it returns, whatever the task and the model."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from scipy import sparse

from newtoncg.data.text.pairing import is_pair
from newtoncg.inference.scorers.scorer import Scorer


class Objective(Protocol):
    """What a task wants of the row of scores that a model gives each text."""

    @property
    def columns(self) -> int:
        """How many scores a linear model gives. A network gives one for each label."""
        ...

    def loss(self, scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return the mean loss to train by, which is convex in the scores."""
        ...

    def figures(self, scores: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
        """Return what is recorded of held-out rows: `loss`, and perhaps `accuracy` and others."""
        ...

    def calibrate(self, scores: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Adjust held-out scores as the finished model's will be, so that C is judged fairly."""
        ...

    def ngram_scales(
        self, counts: sparse.csr_array, targets: np.ndarray, fewest: int
    ) -> np.ndarray:
        """Return a float32 scale for each n-gram, which is 0 for those in under `fewest` texts."""
        ...


@dataclass(frozen=True)
class Split:
    """Texts, and a row of `targets` for each, in the form that the objective takes."""

    texts: list[str]
    targets: torch.Tensor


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

    @property
    def paired(self) -> bool:
        return is_pair(self.train.texts[0])


@dataclass(frozen=True)
class Fitted:
    """A trained scorer, logits for validation rows it had not seen, and JSON values to report."""

    scorer: Scorer
    validation_logits: torch.Tensor
    details: dict[str, Any]
