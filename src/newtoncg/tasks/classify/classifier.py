"""A trained classifier as its users meet it: texts in, labels and probabilities out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.inference.scorers.arrays import per_class
from newtoncg.inference.scorers.scorer import Scorer, restore_scorer, scores_of
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.families.scoring import Texts, check_labels, prepared, scores_in_chunks
from newtoncg.tasks.families.threshold import Threshold
from newtoncg.tasks.spec import Stored


@dataclass(frozen=True)
class Classifier:
    """A scorer, the names of its classes, its calibrating temperature and its training columns."""

    task: ClassVar[str] = "classify"

    scorer: Scorer = field(repr=False)
    labels: list[str]
    temperature: float = 1.0
    columns: ColumnNames = NO_NAMES

    def predict(self, texts: Texts) -> list[str]:
        """Return the likeliest label of each text, or of each `(first, second)` pair."""
        chunks = scores_in_chunks(self.scorer, prepared(self.scorer, texts))
        return [self.labels[i] for _, scores in chunks for i in per_class(scores).argmax(1)]

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """Return calibrated probabilities: a row for each text, a column for each of `labels`."""
        return np.exp(self.predict_log_proba(texts))

    def predict_log_proba(self, texts: Texts) -> np.ndarray:
        """Return the logarithm of `predict_proba`, which stays finite where that rounds to 0."""
        return self.log_probabilities(prepared(self.scorer, texts))

    def log_probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """Answer texts as the readers of files give them."""
        result = np.empty((len(texts), len(self.labels)))
        for rows, scores in scores_in_chunks(self.scorer, texts):
            logits = per_class(scores) / self.temperature
            logits -= logits.max(axis=1, keepdims=True)
            result[rows] = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return result

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        entries = {"labels": list(self.labels), "temperature": self.temperature}
        return {"kind": self.scorer.kind, **entries}, self.scorer.to_parts()

    @classmethod
    def from_stored(cls, stored: Stored, device: str) -> Self:
        """Rebuild it, and catch slips in what people edit by hand."""
        manifest, parts, columns = stored
        scorer = restore_scorer(manifest["kind"], parts, device)
        check_labels(manifest["labels"], per_class(scores_of(scorer, [""])).shape[1])
        if not 0 < manifest["temperature"] < math.inf:
            raise ValueError("the temperature must be a positive number")
        return cls(scorer, manifest["labels"], manifest["temperature"], columns)


def decide(probabilities: np.ndarray, threshold: Threshold | None) -> tuple[np.ndarray, ...]:
    """Take the likeliest class, but the threshold's exactly where it reaches that.

    Return each row's class, its probability, and how sure it is. That is the probability, or
    infinity for a label that reaches its own threshold, so that such a label is never withheld.
    """
    ranked = probabilities.copy()
    if threshold:
        caught = ranked[:, threshold.column] >= threshold.probability
        ranked[:, threshold.column] = np.where(caught, np.inf, -np.inf)
    answers = ranked.argmax(axis=1)
    return answers, probabilities[np.arange(len(answers)), answers], ranked.max(axis=1)
