"""A trained classifier as its users meet it: texts in, labels and probabilities out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import torch

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.scorers.scorer import Scorer
from newtoncg.inference.texts import as_strings
from newtoncg.models.linear import per_class
from newtoncg.storage.model_folder import Parts

CHUNK = 4096  # Texts scored at once, so that working memory does not grow with their number.


@dataclass(frozen=True)
class Classifier:
    """A scorer, the names of its classes, its calibrating temperature and its training columns."""

    task: ClassVar[str] = "classify"

    scorer: Scorer = field(repr=False)
    labels: list[str]
    temperature: float = 1.0
    columns: ColumnNames = NO_NAMES

    def predict(self, texts: Iterable[str]) -> list[str]:
        """Return the likeliest label of each text."""
        return [self.labels[index] for index in self.predict_log_proba(texts).argmax(axis=1)]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Return calibrated probabilities: a row for each text, a column for each of `labels`."""
        return np.exp(self.predict_log_proba(texts))

    def predict_log_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Return the logarithm of `predict_proba`, which stays finite where that rounds to 0."""
        texts = [clean_text(text) for text in as_strings(texts)]
        result = np.empty((len(texts), len(self.labels)))
        with torch.no_grad():
            for start in range(0, len(texts), CHUNK):
                logits = per_class(self.scorer.logits(texts[start : start + CHUNK])).double()
                result[start : start + CHUNK] = (logits / self.temperature).log_softmax(1).numpy()
        return result

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        entries = {"labels": list(self.labels), "temperature": self.temperature}
        return {"kind": self.scorer.kind, **entries}, self.scorer.to_parts()

    def check(self) -> None:
        """Catch slips in what people edit by hand, such as labels that they rename."""
        labels = self.labels
        with torch.no_grad():
            classes = per_class(self.scorer.logits([""])).shape[1]
        names = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
        if not (names and len(set(labels)) == len(labels) == classes):
            raise ValueError(f"the labels must be {classes} different strings")
        if not 0 < self.temperature < math.inf:
            raise ValueError("the temperature must be a positive number")
