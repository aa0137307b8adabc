"""How long a step is: as long as moves the predictions by a fixed share of the loss."""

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
    """What a trial step did. Each figure grows in proportion to a short step.

    Attributes:
        head: The root of the divergence that the head's move caused, as a share of the loss.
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
        solved: As `body`, for all weights along a solved direction.
    """

    head: float | None = None
    body: float | None = None
    features: float | None = None
    solved: float | None = None

    def sizes(self) -> Sizes:
        if not (self.body or self.features):
            body = CONSTANTS.first_trial
        else:
            by_features = CONSTANTS.feature_change / self.features if self.features else math.inf
            body = min(_size(CONSTANTS.divergence, self.body), by_features, CONSTANTS.longest)
        return Sizes(_size(CONSTANTS.head_divergence, self.head) if self.head else body, body)

    def after(self, tried: Sizes, response: Response) -> "Sensitivity":
        """Take in a probe. Means are geometric, as a figure may be off by any factor."""

        def blend(mean: float | None, value: float) -> float | None:
            return mean if not 0 < value < math.inf else math.sqrt(value * (mean or value))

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
        self.solved = root if self.solved is None else 0.8 * self.solved + 0.2 * root

    def solved_size(self, own_divergence: float) -> float:
        root = max(self.solved or 0.0, math.sqrt(CONSTANTS.own_curvature_share * own_divergence))
        return _size(CONSTANTS.solved_divergence, root) if root else 0.0


def _size(divergence: float, sensitivity: float | None) -> float:
    return math.sqrt(divergence) / sensitivity if sensitivity else math.inf
