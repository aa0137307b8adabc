"""Scaling that makes probabilities honest and changes no answer."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize, minimize_scalar

_LOG_BOUNDS = (-10.0, 10.0)


def fit_temperature(
    logits: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor | None = None
) -> float:
    """Return the T for which `softmax(logits / T)` best explains the held-out targets.

    Likelihood alone sends T to 0 when every answer is right and to infinity when most are wrong,
    as happens on small sets. So log T has a standard normal prior, which many rows outweigh.
    """
    finite = logits.isfinite().all(dim=1)
    logits, targets = logits[finite].detach().double(), targets[finite]
    if not len(targets):
        return 1.0
    counts = 1.0 if weights is None else weights[finite].to(logits)

    def negative_log_posterior(log_temperature: float) -> float:
        losses = F.cross_entropy(logits / math.exp(log_temperature), targets, reduction="none")
        return (losses * counts).sum().item() + log_temperature**2 / 2

    return math.exp(minimize_scalar(negative_log_posterior, bounds=_LOG_BOUNDS).x)


def fit_platt(log_odds: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Return the factor and the shift under which log-odds best explain which answers were right.

    The factor's logarithm and the shift have standard normal priors, as the temperature has.
    """

    def negative_log_posterior(point: np.ndarray) -> float:
        scaled = np.exp(point[0]) * log_odds + point[1]
        return np.logaddexp(0, np.where(right, -scaled, scaled)).sum() + point @ point / 2

    log_factor, shift = minimize(negative_log_posterior, [0, 0], bounds=2 * [_LOG_BOUNDS]).x
    return math.exp(log_factor), float(shift)
