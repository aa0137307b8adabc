"""How near a regressor's answers are, and where they are furthest off."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from newtoncg.tasks.metrics import mistake
from newtoncg.tasks.regress.reading import Scores
from newtoncg.tasks.regress.regressor import Regressor, Scale
from newtoncg.tasks.report import Report, Table, figure, lines_of, shorten


def evaluate(model: Regressor, examples: Scores, mistakes: int) -> Report:
    answers, values = model.values(examples.texts), np.array(examples.labels)
    worst = [
        mistake(examples, row, value=examples.labels[row], prediction=float(answers[row]))
        for row in np.argsort(-abs(answers - values), kind="stable")[:mistakes]
    ]
    scores = figures(answers, values, model.scale)
    lines = lines_of(
        scores | {name: figure(scores[name]) for name in ("pearson", "spearman")},
        "Pearson   {pearson} (0 for answers that ignore the text)",
        "Spearman  {spearman}",
        "MAE       {mae:.4g} (baseline {baseline_mae:.4g}: always the training mean, "
        "{baseline_value:.4g})",
        "RMSE      {rmse:.4g} (baseline {baseline_rmse:.4g})",
        "Rows      {rows:,}",
    )
    rows = [(n, f"{a:.6g}", f"{b:.6g}", shorten(text)) for n, text, a, b in map(dict.values, worst)]
    table = Table(["Line", "Value", "Prediction", "Text"], rows, "Worst mistakes")
    return Report(scores | {"skipped": len(examples.skipped), "mistakes": worst}, [*lines, table])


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
