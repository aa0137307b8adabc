"""The loss and the figures of a choice of one class among several."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F

from newtoncg.data.ngrams.tfidf import learn_scales
from newtoncg.inference.calibration import fit_temperature
from newtoncg.models.linear import per_class
from newtoncg.training.problem import Loss, weighted_loss


@dataclass(frozen=True)
class CrossEntropy:
    """The objective of a classifier. `class_weights` average 1 over the training rows."""

    classes: int
    class_weights: torch.Tensor | None = None
    label_smoothing: float = 0.0

    @property
    def columns(self) -> int:
        """Two classes need one column: the log-odds of the second."""
        return 1 if self.classes == 2 else self.classes

    def loss(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        cross_entropy = partial(
            F.cross_entropy, per_class(scores), targets, label_smoothing=self.label_smoothing
        )
        by_class = None if self.class_weights is None else self.class_weights.to(scores)
        if weights is not None:
            return (cross_entropy(by_class, reduction="none") * weights).mean()
        if by_class is None:
            return cross_entropy()
        # The stock mean divides by the batch's weights, which would cancel them in a batch of
        # one class. Grouping by length makes such batches common.
        return cross_entropy(by_class, reduction="sum") / len(targets)

    def among(
        self, labels: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None
    ) -> tuple[Loss, torch.Tensor]:
        if self.class_weights is not None:
            weights = self.class_weights[targets] * (1 if weights is None else weights)
        slots = (labels == targets[:, None]).int().argmax(1)
        return weighted_loss(CrossEntropy(labels.shape[1]), weights), slots

    def figures(self, scores: torch.Tensor, targets: torch.Tensor) -> dict[str, float]:
        return figures(per_class(scores), targets, self.class_weights)

    def calibrate(
        self, scores: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
    ) -> torch.Tensor:
        return scores / fit_temperature(per_class(scores), targets, weights)

    ngram_scales = staticmethod(learn_scales)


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
