"""What a fitter is given and what it returns, whatever the model."""

from dataclasses import dataclass
from typing import Any

import torch

from newtoncg.inference.scorer import Scorer


@dataclass(frozen=True)
class Split:
    """Texts and the index of each one's label."""

    texts: list[str]
    targets: torch.Tensor


@dataclass(frozen=True)
class Problem:
    """A classification problem, ready to fit.

    `validation` is never empty: when the data is too small to spare a row, it is `train` itself.
    `class_weights` average 1 over the training rows. `held_out` says that the validation rows
    were cut from the training data, so that a final fit may take them back.
    """

    train: Split
    validation: Split
    labels: list[str]
    class_weights: torch.Tensor | None = None
    held_out: bool = True


@dataclass(frozen=True)
class Fitted:
    """A trained scorer, logits for validation rows it had not seen, and JSON values to report."""

    scorer: Scorer
    validation_logits: torch.Tensor
    details: dict[str, Any]
