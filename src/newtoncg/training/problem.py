"""What a fitter is given and what it returns, whatever the model."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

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


def figures(
    logits: torch.Tensor, targets: torch.Tensor, class_weights: torch.Tensor | None = None
) -> dict[str, float]:
    """Return the mean loss and the accuracy. They are worked out on the CPU: MPS has no float64."""
    logits, targets = logits.cpu(), targets.cpu()
    weights = None if class_weights is None else class_weights.cpu().double()
    return {
        "loss": F.cross_entropy(logits.double(), targets, weights).item(),
        "accuracy": (logits.argmax(1) == targets).double().mean().item(),
    }
