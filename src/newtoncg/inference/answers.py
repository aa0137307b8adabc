"""Answers as `predict` gives them: ranked, withheld when unsure, and with their evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from newtoncg.errors import InputError
from newtoncg.inference.classifier import Classifier

_NGRAMS_SHOWN = 5


@dataclass(frozen=True)
class Answer:
    label: str | None
    """None if the model abstains."""
    ranking: list[tuple[str, float]]
    """The likeliest labels with their probabilities, whether it abstains or not."""
    ngrams: list[tuple[str, float]] | None
    """What spoke most for the likeliest label, with how much; None unless asked for."""


class Answerer:
    """Turns batches of texts into answers."""

    def __init__(
        self, classifier: Classifier, top_k: int, min_probability: float, explain: bool
    ) -> None:
        self.classifier = classifier
        self.top_k = min(top_k, len(classifier.labels))
        self.min_probability = min_probability
        self._explain = getattr(classifier.scorer, "explain", None) if explain else None
        if explain and not self._explain:
            raise InputError(
                f"--explain needs an ngram model, and this is a {classifier.scorer.kind} one."
            )

    def __call__(self, texts: Sequence[str]) -> list[Answer]:
        probabilities = self.classifier.predict_proba(texts)
        return [self._answer(*pair) for pair in zip(texts, probabilities, strict=True)]

    def _answer(self, text: str, probabilities: np.ndarray) -> Answer:
        order = np.argsort(-probabilities, kind="stable")[: self.top_k].tolist()
        ranking = [(self.classifier.labels[i], float(probabilities[i])) for i in order]
        label, probability = ranking[0]
        return Answer(
            label if probability >= self.min_probability else None,
            ranking,
            self._explain(text, order[0], _NGRAMS_SHOWN) if self._explain else None,
        )
