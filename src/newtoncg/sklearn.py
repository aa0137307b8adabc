"""A scikit-learn estimator for raw texts."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.texts import as_strings
from newtoncg.tasks.classify.train import train_classifier
from newtoncg.tasks.settings import OptimizerName, TrainSettings

__all__ = ["TextClassifier"]

_DEFAULTS = TrainSettings()


class TextClassifier(ClassifierMixin, BaseEstimator):
    """Trains as `newtoncg train` does, on a list of strings, and writes no file.

    Each argument is the flag of that name. After `fit`, `classes_` holds the sorted labels in the
    type given, and `report_` holds what `train --json` prints.

    >>> texts = ["good film", "good book", "bad film", "bad book"]
    >>> TextClassifier().fit(texts, [1, 1, 0, 0]).predict(["good play"])
    array([1])
    """

    def __init__(
        self,
        model: str = _DEFAULTS.model,
        *,
        optimizer: OptimizerName = _DEFAULTS.optimizer,
        embeddings: str = _DEFAULTS.embeddings,
        train_embeddings: bool = _DEFAULTS.train_embeddings,
        class_weight: Literal["balanced"] | None = None,
        validation: float = 0.1,
        max_length: int = _DEFAULTS.max_length,
        epochs: int | None = _DEFAULTS.epochs,
        batch_size: int = _DEFAULTS.batch_size,
        lr: float | None = _DEFAULTS.lr,
        seed: int = _DEFAULTS.seed,
        device: str = _DEFAULTS.device,
    ) -> None:
        self.model = model
        self.optimizer = optimizer
        self.embeddings = embeddings
        self.train_embeddings = train_embeddings
        self.class_weight = class_weight
        self.validation = validation
        self.max_length = max_length
        self.epochs = epochs
        self.batch_size = batch_size
        self.lr = lr
        self.seed = seed
        self.device = device

    def fit(self, X: Iterable[str], y: Any) -> Self:
        """Train on texts and one label for each."""
        settings = TrainSettings(
            **self.get_params() | {"class_weight": self.class_weight or "none"}
        )
        texts, y = list(map(clean_text, as_strings(X))), column_or_1d(y, warn=True)
        check_consistent_length(texts, y)
        check_classification_targets(y)
        classes, targets = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"a classifier needs two classes, but y has {len(classes)}")
        # Training sorts its labels as strings. Padded numbers keep the order of `classes`.
        labels = [f"{target:09d}" for target in targets]
        trained = train_classifier(Examples(texts, labels), settings)
        self.classes_, self.report_, self._classifier = classes, trained.report, trained.model
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Return the likeliest of `classes_` for each text."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        """Return calibrated probabilities: a row for each text, a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Iterable[str]) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        check_is_fitted(self)
        return self._classifier.predict_log_proba(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
