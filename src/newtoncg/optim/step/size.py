"""How long a step is: as long as moves the predictions by a fixed amount."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from newtoncg.optim.step.constants import CONSTANTS


class Sizes(NamedTuple):
    """The factors on the direction: of the last linear layer, and of all other weights."""

    head: float
    body: float


@dataclass(frozen=True)
class Response:
    """What a trial step did, less where the batch allows more. It grows with a short step.

    Attributes:
        head: The root mean square change in the loss's terms that the head's move caused.
        body: The same for the body's.
        features: The relative change of the head's inputs.
    """

    head: float
    body: float
    features: float


@dataclass
class Sensitivity:
    """Running means of a `Response` to a step of size 1. None where none has been seen.

    Attributes:
        solved: The root of the divergence along a solved direction, as a share of the loss.
        longest_head: A limit on the head's size, if its outputs are logits. They have a scale of
            their own, and a head that outgrows its features only becomes overconfident.
    """

    head: float | None = None
    body: float | None = None
    features: float | None = None
    solved: float | None = None
    longest_head: float | None = None

    def sizes(self) -> Sizes:
        if not (self.body or self.features):
            body = CONSTANTS.first_trial
        else:
            by_features = _size(CONSTANTS.feature_change, self.features)
            body = min(_size(CONSTANTS.body_change, self.body), by_features, CONSTANTS.longest)
        head = _size(CONSTANTS.head_change, self.head) if self.head else body
        return Sizes(min(head, self.longest_head or math.inf), body)

    def after(self, tried: Sizes, response: Response, kept: float = 0.0) -> "Sensitivity":
        """Take in a probe, and keep this share of the old. Figures may be off by any factor."""

        def blend(mean: float | None, value: float) -> float | None:
            return mean if not 0 < value < math.inf else value * ((mean or value) / value) ** kept

        return Sensitivity(
            head=blend(self.head, response.head / tried.head),
            body=blend(self.body, response.body / tried.body),
            features=blend(self.features, response.features / tried.body),
        )

    def ceiling(self) -> float:
        """The most that one example may add to the divergence along a solved direction."""
        return CONSTANTS.example_share * self.solved**2 if self.solved else math.inf

    def add_solved(self, divergence: float) -> None:
        root = math.sqrt(divergence)
        # A batch that was fitted almost exactly leaves a mean too large to fade by itself.
        mean = min(self.solved or root, 10 * root or math.inf)
        self.solved = 0.8 * mean + 0.2 * root

    def solved_size(self, own_divergence: float, wanted: float) -> float:
        root = max(self.solved or 0.0, math.sqrt(CONSTANTS.own_curvature_share * own_divergence))
        return _size(math.sqrt(wanted), root) if root else 0.0


def _size(change: float, sensitivity: float | None) -> float:
    return change / sensitivity if sensitivity else math.inf
