"""A frozen encoder's features for classes with few rows, which need more help than many do."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.pretrained import PretrainedScorer
from newtoncg.models.linear import Head
from newtoncg.training.linear.design import Design, arranged

logger = logging.getLogger(__name__)

_MIDDLE = 0.7  # Beside the last layer. It tells more of form, which few rows cannot discount.
_SHRINKAGE = 8.0  # A direction is damped once it varies so many times more than the average one.
_BETWEEN_WORDS = re.compile(r"[\s_./:|-]+|(?<=[a-z])(?=[A-Z])")


class ClassVectors:
    """Damps the directions in which one class's texts differ, and learns from the labels' names.

    A name such as `card_arrival` is one more example of its class. Codes are not, so the names
    count only if most of them lie nearer to their own class's texts than to any other's.
    """

    def __init__(
        self, encoder: Encoder, vectors: torch.Tensor, targets: torch.Tensor, labels: Sequence[str]
    ) -> None:
        """The first of the `vectors` have `targets`, by which the names are checked."""
        self._encoder, self._vectors, self._classes = encoder, vectors, len(labels)
        self._layer = encoder.network.config.hidden_size
        spelled = [_BETWEEN_WORDS.sub(" ", label) for label in labels]
        names, known = encoder.encode(spelled), vectors[: len(targets)]
        means = self._means(known - known.mean(dim=0), targets)
        nearest = ((names - names.mean(dim=0)) @ F.normalize(means).T).argmax(dim=1)
        self._names = names[:0]
        worded = all(any(map(str.isalpha, name)) for name in spelled)
        if worded and 2 * (nearest == torch.arange(len(labels))).sum() > len(labels):
            logger.info("The labels' names describe their texts, so each counts as an example.")
            self._names = names

    def design(self, targets: torch.Tensor, order: np.ndarray | None = None) -> Design:
        vectors, rows = arranged(self._vectors, order), len(targets)
        fitted = torch.cat([vectors[:rows], self._names])
        targets = torch.cat([targets, torch.arange(len(self._names))])
        mean = fitted.mean(dim=0)
        fitted = fitted - mean
        layers = fitted[:, : self._layer], fitted[:, self._layer :]
        scales = torch.cat([_unit(part).expand(part.shape[1]) for part in layers])
        scales[: self._layer] *= _MIDDLE
        fitted *= scales
        _, spreads, axes = torch.linalg.svd(fitted - self._means(fitted, targets)[targets], False)
        variances = spreads.square()
        usual = _SHRINKAGE * variances.sum() / len(mean) + torch.finfo().eps
        losses = 1 - (1 + variances / usual).rsqrt()

        def damped(matrix: torch.Tensor) -> torch.Tensor:
            return matrix - (matrix @ axes.T * losses) @ axes

        fitted = damped(fitted)
        unit = _unit(fitted)

        def scorer(head: Head) -> PretrainedScorer:
            weight = damped(head.weight.T).T * (unit * scales[:, None])
            return PretrainedScorer(self._encoder, Head(weight, head.bias - mean @ weight))

        others = damped((vectors[rows:] - mean) * scales)
        return Design(fitted * unit, targets, others * unit, scorer)

    def _means(self, vectors: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        sums = torch.zeros(self._classes, vectors.shape[1]).index_add_(0, targets, vectors)
        return sums / targets.bincount(minlength=self._classes).clamp(min=1)[:, None]


def _unit(centred: torch.Tensor) -> torch.Tensor:
    """Return the factor that gives rows a length of about 1, even if the texts are all alike."""
    return (centred.square().sum() / len(centred) + torch.finfo().eps).rsqrt()
