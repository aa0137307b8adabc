"""The loss of a yes or a no to each label."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

from newtoncg.data.ngrams.tfidf import divergence
from newtoncg.training.problem import Loss, Objective, weighted_loss

_PRIOR_TEXTS = 20.0  # Each n-gram is smoothed as if it were also in this many average texts.


@dataclass(frozen=True)
class BinaryCrossEntropy(Objective):
    """A sum over labels. Targets are (rows, labels): 1 for yes, 0 for no, -1 for unknown.

    A label's weight moves no probability, since it covers the rows with and without the label
    alike. It only keeps the penalty from flattening rare labels, which have little loss to offer.
    """

    weights: torch.Tensor

    @property
    def columns(self) -> int:
        return len(self.weights)

    def loss(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        each = self.weights if weights is None else self.weights.to(weights) * weights[:, None]
        if targets.dtype != torch.bool:
            each = each.to(targets.device) * (targets >= 0)
        total = F.binary_cross_entropy_with_logits(
            scores, (targets > 0).to(scores), weight=each.to(scores), reduction="sum"
        )
        return total / len(targets)

    def among(
        self, labels: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None
    ) -> tuple[Loss, torch.Tensor]:
        listed = replace(self, weights=self.weights[labels])
        return weighted_loss(listed, weights), targets.gather(1, labels)

    def figures(self, scores: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
        return {"loss": self.loss(scores.cpu().double(), targets.cpu()).item()}

    def ngram_scales(
        self, counts: sparse.csr_array, targets: np.ndarray, fewest: int
    ) -> np.ndarray:
        """Return √KL(labels of the texts that hold an n-gram ‖ labels of all). None is one too."""
        marks = sparse.csr_array(np.column_stack([targets > 0, ~targets.any(axis=1)]), dtype="f")
        scales = np.sqrt(divergence(counts, marks, _PRIOR_TEXTS))
        spread = np.bincount(counts.indices, minlength=counts.shape[1])
        return (scales * (spread >= fewest)).astype(np.float32)
