"""A trained regressor as its users meet it: texts in, numbers out."""

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.inference.scorers.scorer import Scorer, restore_scorer, scores_of
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.families.scoring import Texts, prepared, scores_in_chunks
from newtoncg.tasks.spec import Stored


@dataclass(frozen=True)
class Scale:
    """The training targets' mean, standard deviation and range.

    A scorer works in deviations from the mean, so no setting depends on the targets' unit.
    """

    mean: float
    deviation: float
    least: float
    most: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """The values must not be all alike."""
        mean, width = values.mean(), np.ptp(values)
        deviation = width * ((values - mean) / width).std()  # Tiny values' squares would vanish.
        return cls(*map(float, (mean, deviation, values.min(), values.max())))

    def scores(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.deviation

    def values(self, scores: np.ndarray) -> np.ndarray:
        """No answer leaves the range that training saw."""
        return (self.mean + self.deviation * scores).clip(self.least, self.most)

    def rounded(self, value: float) -> float:
        """Keep the digits down to a ten-thousandth of a deviation."""
        return round(value, 4 - math.ceil(math.log10(self.deviation)))


@dataclass(frozen=True)
class Regressor:
    """A scorer with one output, the scale of its answers, and its training columns."""

    task: ClassVar[str] = "regress"
    # Unlike any name of a column, since readers take labels for data.
    labels: ClassVar[list[str]] = ["(value)"]

    scorer: Scorer = field(repr=False)
    scale: Scale
    columns: ColumnNames = NO_NAMES

    def predict(self, texts: Texts) -> list[float]:
        """Return a number for each text, or for each `(first, second)` if trained on pairs."""
        return self.values(prepared(self.scorer, texts)).tolist()

    def values(self, texts: Sequence[str]) -> np.ndarray:
        """Answer texts as the readers of files give them."""
        result = np.empty(len(texts))
        for rows, scores in scores_in_chunks(self.scorer, texts):
            result[rows] = self.scale.values(scores[:, 0])
        return result

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        return {"kind": self.scorer.kind, "scale": asdict(self.scale)}, self.scorer.to_parts()

    @classmethod
    def from_stored(cls, stored: Stored, device: str) -> Self:
        """Rebuild it, and catch slips in what people edit by hand."""
        manifest, parts, columns = stored
        scorer = restore_scorer(manifest["kind"], parts, device)
        scale = Scale(**manifest["scale"])
        finite = all(map(math.isfinite, astuple(scale)))
        if not (finite and scale.deviation > 0 and scale.least < scale.most):
            raise ValueError("the scale must be finite, with a deviation and a range above 0")
        if scores_of(scorer, [""]).shape[1] != 1:
            raise ValueError("a regressor must have one output")
        return cls(scorer, scale, columns)
