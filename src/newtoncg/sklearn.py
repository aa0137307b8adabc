"""scikit-learn estimators for raw texts."""

import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.limits import MAX_MAGNITUDE
from newtoncg.data.text.cleaning import clean_text
from newtoncg.inference.texts import as_strings
from newtoncg.storage.checkpoint_file import FILE_NAME
from newtoncg.storage.destination import locked
from newtoncg.storage.model_folder import holds_model
from newtoncg.tasks import saved
from newtoncg.tasks.classify.train import train_classifier
from newtoncg.tasks.families import auto
from newtoncg.tasks.regress.regressor import Regressor
from newtoncg.tasks.regress.train import prepare
from newtoncg.tasks.settings import OptimizerName, TrainSettings
from newtoncg.training.checkpoint import Checkpoints

__all__ = ["TextClassifier", "TextRegressor"]

_DEFAULTS = TrainSettings()


@dataclass(eq=False, repr=False)
class _TextEstimator(BaseEstimator):
    model: str = _DEFAULTS.model
    _: KW_ONLY
    optimizer: OptimizerName = _DEFAULTS.optimizer
    embeddings: str = _DEFAULTS.embeddings
    train_embeddings: bool = _DEFAULTS.train_embeddings
    tune: Literal["head", "lora", "all"] = _DEFAULTS.tune
    validation: float = 0.1
    max_length: int = _DEFAULTS.max_length
    epochs: int | None = _DEFAULTS.epochs
    batch_size: int | None = None
    lr: float | None = _DEFAULTS.lr
    seed: int = _DEFAULTS.seed
    device: str = _DEFAULTS.device
    time: float = _DEFAULTS.time

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as `newtoncg train --out` does, for `newtoncg.load` and the commands."""
        check_is_fitted(self)
        folder = Path(folder).expanduser()
        with locked(folder):
            if not overwrite and (holds_model(folder) or (folder / FILE_NAME).exists()):
                raise FileExistsError(f"{folder} holds a model or a run; pass overwrite=True")
            saved.save(self._model, folder, self.report_)
            (folder / FILE_NAME).unlink(missing_ok=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class TextClassifier(ClassifierMixin, _TextEstimator):
    """Trains as `newtoncg train` does, on a list of strings, and writes no file until `save`.

    Each argument is the flag of that name. After `fit`, `classes_` holds the sorted labels in the
    type given, and `report_` holds what `train --json` prints. A saved model's labels are strings.

    >>> texts = ["good film", "good book", "bad film", "bad book"]
    >>> TextClassifier().fit(texts, [1, 1, 0, 0]).predict(["good play"])
    array([1])
    """

    class_weight: Literal["balanced"] | None = None

    def fit(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> Self:
        """Train on texts and one label for each.

        Only the ratios of the weights matter, and a row with weight 0 is left out.
        """
        settings = TrainSettings(
            **self.get_params() | {"class_weight": self.class_weight or "none"}
        )
        y = column_or_1d(y, warn=True)
        examples = _examples(X, y, sample_weight)
        check_classification_targets(y)
        classes, targets = np.unique(np.array(examples.labels, y.dtype), return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"a classifier needs two classes, but y has {len(classes)}")
        # Training sorts its labels as strings. Padded numbers keep the order of `classes`.
        names = classes.tolist()
        if not all(isinstance(name, str) for name in names):
            names = [f"{target:09d}" for target in range(len(classes))]
        trained = train_classifier(replace(examples, labels=[names[t] for t in targets]), settings)
        self.classes_, self.report_ = classes, trained.report
        self._model = replace(trained.model, labels=list(map(str, classes.tolist())))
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
        return self._model.predict_log_proba(X)


class TextRegressor(RegressorMixin, _TextEstimator):
    """Trains as `newtoncg train --task regress` does, and writes no file until `save`.

    Each argument is the flag of that name. After `fit`, `report_` holds what `train --json` prints.
    No answer leaves the range of the training values.

    >>> texts = ["good film", "good book", "bad film", "bad book"]
    >>> TextRegressor().fit(texts, [5, 5, 1, 1]).predict(["good play", "bad play"]).argmax().item()
    0
    """

    def fit(self, X: Iterable[str], y: Any, sample_weight: Any = None) -> Self:
        """Train on texts and one number for each. The weights are as for `TextClassifier`."""
        settings = TrainSettings(task=Regressor.task, **self.get_params())
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"), warn=True)
        examples = _examples(X, y, sample_weight)
        if len(set(examples.labels)) < 2 or abs(y).max() > MAX_MAGNITUDE:
            raise ValueError(f"a regressor needs two different values, within ±{MAX_MAGNITUDE:g}")
        self._model, self.report_ = auto.fit(prepare(examples, settings), Checkpoints())
        return self

    def predict(self, X: Iterable[str]) -> np.ndarray:
        """Return a number for each text."""
        check_is_fitted(self)
        return np.array(self._model.predict(X))


def _examples(X: Iterable[str], y: np.ndarray, sample_weight: Any) -> Examples:
    """Clean the texts, drop the rows without weight, and make the others' weights average 1."""
    examples = Examples(list(map(clean_text, as_strings(X))), y.tolist())
    check_consistent_length(examples.texts, y)
    if sample_weight is None:
        return examples
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != y.shape or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have a number from 0 for each text, and not only 0")
    weights, kept = weights / weights.max(), np.flatnonzero(weights)
    return replace(examples, weights=(weights / weights[kept].mean()).tolist()).select(kept)
