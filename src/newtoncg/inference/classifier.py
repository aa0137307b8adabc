"""A trained classifier as its users meet it: texts in, labels and probabilities out."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import torch

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.scorer import Scorer

CHUNK = 4096  # Texts scored at once, so that working memory does not grow with their number.


@dataclass(frozen=True)
class Classifier:
    """A scorer, the names of its classes, its calibrating temperature and its training columns."""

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
                logits = self.scorer.logits(texts[start : start + CHUNK]).double()
                result[start : start + CHUNK] = (logits / self.temperature).log_softmax(1).numpy()
        return result


def as_strings(texts: Iterable[str]) -> list[str]:
    """Refuse what would be classified by mistake: a string's letters or a table's column names."""
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise TypeError(f"expected a list of strings, not one {type(texts).__name__}")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"expected a list of strings, but item {index} is {text!r}")
    return texts
