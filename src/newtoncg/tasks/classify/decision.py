"""From probabilities to an answer, and to whether it is sure enough to give."""

from typing import NamedTuple

import numpy as np

from newtoncg.tasks.families.threshold import Threshold


class Decisions(NamedTuple):
    """Each row's class, its probability, and whether a `Threshold` gave it."""

    answers: np.ndarray
    probabilities: np.ndarray
    caught: np.ndarray

    def sure(self, min_probability: float) -> np.ndarray:
        """A label that reaches its own threshold is never withheld."""
        return self.caught | (self.probabilities >= min_probability)


def decide(probabilities: np.ndarray, threshold: Threshold | None) -> Decisions:
    """Take the likeliest class, but the threshold's exactly where it reaches that."""
    ranked, caught = probabilities, np.zeros(len(probabilities), dtype=bool)
    if threshold:
        ranked, caught = ranked.copy(), ranked[:, threshold.column] >= threshold.probability
        ranked[:, threshold.column] = np.where(caught, np.inf, -np.inf)
    answers = ranked.argmax(axis=1)
    return Decisions(answers, probabilities[np.arange(len(answers)), answers], caught)
