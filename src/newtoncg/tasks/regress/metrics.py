"""How near a regressor's answers are, and where they are furthest off."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from newtoncg.data.text.pairing import shown
from newtoncg.tasks.regress.reading import Scores
from newtoncg.tasks.regress.regressor import Regressor, Scale


def evaluate(model: Regressor, examples: Scores, mistakes: int) -> dict[str, Any]:
    """Return what `evaluate --json` prints."""
    answers, values = model.values(examples.texts), np.array(examples.labels)
    worst = [
        {
            "line": examples.lines[row],
            "text": shown(examples.texts[row]),
            "value": examples.labels[row],
            "prediction": float(answers[row]),
        }
        for row in np.argsort(-abs(answers - values), kind="stable")[:mistakes]
    ]
    scores = figures(answers, values, model.scale)
    return {**scores, "skipped": len(examples.skipped), "mistakes": worst}


def figures(answers: np.ndarray, values: np.ndarray, scale: Scale) -> dict[str, Any]:
    """The baseline always answers with the training mean."""
    return {
        "rows": len(values),
        "pearson": _correlation(answers, values),
        "spearman": _correlation(rankdata(answers), rankdata(values)),
        "mae": float(abs(answers - values).mean()),
        "rmse": _root_mean_square(answers - values),
        "baseline_value": scale.mean,
        "baseline_mae": float(abs(scale.mean - values).mean()),
        "baseline_rmse": _root_mean_square(scale.mean - values),
    }


def _correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """There is none if either side is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return None
    return float(np.corrcoef(first / np.ptp(first), second / np.ptp(second))[0, 1])


def _root_mean_square(errors: np.ndarray) -> float:
    largest = abs(errors).max() or 1.0
    return float(largest * np.sqrt(np.mean((errors / largest) ** 2)))
