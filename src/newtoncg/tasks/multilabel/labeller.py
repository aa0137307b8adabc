"""A trained multi-label classifier as its users meet it: texts in, lists of labels out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.inference.scorers.scorer import Scorer, restore_scorer, scores_of
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.families.scoring import Texts, check_labels, prepared, scores_in_chunks
from newtoncg.tasks.families.threshold import Threshold
from newtoncg.tasks.spec import Stored


@dataclass(frozen=True)
class Labeller:
    """A scorer, and for each of its labels the probability from which that label is given.

    `at_least_one` says that every training row had a label, so that every answer has one too.
    The label in the column `strict` is never given for that reason alone.
    """

    task: ClassVar[str] = "multilabel"

    scorer: Scorer = field(repr=False)
    labels: list[str]
    thresholds: list[float]
    at_least_one: bool
    columns: ColumnNames = NO_NAMES
    strict: int | None = field(default=None, repr=False)

    def with_threshold(self, threshold: Threshold | None) -> Self:
        """Return the model with a user's threshold in place of the one that training set."""
        if threshold is None:
            return self
        thresholds = list(self.thresholds)
        thresholds[threshold.column] = threshold.probability
        return replace(self, thresholds=thresholds, strict=threshold.column)

    def predict(self, texts: Texts) -> list[list[str]]:
        """Return each text's labels, the likeliest first."""
        return [list(answer) for answer in self.answers(prepared(self.scorer, texts))]

    def predict_proba(self, texts: Texts) -> np.ndarray:
        """Return a row for each text, with the probability of each of `labels` on its own."""
        chunks = self.probabilities(prepared(self.scorer, texts))
        return np.concatenate([np.empty((0, len(self.labels))), *(chunk for _, chunk in chunks)])

    def probabilities(self, texts: Sequence[str]) -> Iterator[tuple[slice, np.ndarray]]:
        """Score texts as the readers of files give them, a chunk at a time."""
        for rows, scores in scores_in_chunks(self.scorer, texts):
            yield rows, np.exp(-np.logaddexp(0, -scores))

    def answers(self, texts: Sequence[str]) -> Iterator[dict[str, float]]:
        """Yield each text's labels with their probabilities."""
        for _, chunk in self.probabilities(texts):
            for row, chosen in zip(chunk, self.choose(chunk), strict=True):
                order = sorted(np.flatnonzero(chosen), key=lambda column: -row[column])
                yield {self.labels[column]: float(row[column]) for column in order}

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Mark the labels to give. Where one is needed, it is the nearest to its threshold."""
        ratios = probabilities / np.array(self.thresholds)
        chosen = ratios >= 1
        if self.strict is not None:
            ratios[:, self.strict] *= chosen[:, self.strict]
        rows, nearest = np.arange(len(chosen)), ratios.argmax(axis=1)
        chosen[rows, nearest] |= self.at_least_one & (nearest != self.strict)
        return chosen

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        entries = {name: getattr(self, name) for name in ("labels", "thresholds", "at_least_one")}
        return {"kind": self.scorer.kind, **entries}, self.scorer.to_parts()

    @classmethod
    def from_stored(cls, stored: Stored, device: str) -> Self:
        """Rebuild it, and catch slips in what people edit by hand."""
        manifest, parts, columns = stored
        scorer = restore_scorer(manifest["kind"], parts, device)
        labels, thresholds = manifest["labels"], manifest["thresholds"]
        check_labels(labels, count := scores_of(scorer, [""]).shape[1])
        if len(thresholds) != count or not all(0 < each <= 1 for each in thresholds):
            raise ValueError(f"the thresholds must be {count} numbers above 0 and at most 1")
        if not isinstance(manifest["at_least_one"], bool):
            raise ValueError("at_least_one must be true or false")
        return cls(scorer, labels, thresholds, manifest["at_least_one"], columns)
