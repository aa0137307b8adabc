"""Weighing two models' scores, such that no row is scored by weights that it helped to choose."""

import numpy as np
import torch
from scipy.optimize import minimize

from newtoncg.inference.scorers.blend import BlendScorer, mixed
from newtoncg.training.problem import Fitted, Objective, Predictions, Problem, validation_figures

_SEARCH = {"xatol": 0.05, "fatol": np.inf, "initial_simplex": [[0, 0], [0.5, 0], [0, 0.5]]}


def blend(problem: Problem, first: Fitted, second: Fitted) -> Fitted:
    held = problem.validation
    both = (Predictions(f.validation_logits, held.targets, held.weights) for f in (first, second))
    (weights, validation), crossed, details = _blended(problem.objective, *both), None, {}
    if first.crossed and second.crossed:
        weights, crossed = _blended(problem.objective, first.crossed, second.crossed)
        details = {"folds": first.details["folds"]}
    scorer = BlendScorer([first.scorer, second.scorer], weights)
    return Fitted(scorer, validation.logits, details, crossed)


def _blended(objective: Objective, *both: Predictions) -> tuple[list[float], Predictions]:
    """Return the weights that suit all rows, and each half's scores by the other half's weights."""
    scores, (_, targets, counts) = [each.logits.numpy() for each in both], both[0]

    def logits(rows: slice, weights: list[float]) -> torch.Tensor:
        return torch.from_numpy(mixed([each[rows] for each in scores], weights))

    def fit(rows: slice) -> list[float]:
        held = targets[rows], None if counts is None else counts[rows]

        def loss(logs: np.ndarray) -> float:  # A log-normal prior holds each weight near a half.
            both = logits(rows, (np.exp(logs) / 2).tolist())
            mean = validation_figures(objective, both, *held, calibrated=False)["loss"]
            return len(both) * np.nan_to_num(mean) + logs @ logs / 2

        found = minimize(loss, np.zeros(2), method="Nelder-Mead", options=_SEARCH)
        return (np.exp(found.x) / 2).tolist()

    every, even, odd = slice(None), slice(0, None, 2), slice(1, None, 2)
    crossed = logits(every, fit(even))
    crossed[even] = logits(even, fit(odd))
    return fit(every), Predictions(crossed, targets, counts)
