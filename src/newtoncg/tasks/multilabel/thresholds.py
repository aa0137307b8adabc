"""For each label, the probability from which giving it pays."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

_STEP = 0.1
_CUTS = np.arange(-7, 4, _STEP)  # In log-odds, as is the next.
_BLUR = 0.8
_POOLED_ROWS = 3


def fit_thresholds(scores: np.ndarray, truth: np.ndarray) -> list[float]:
    """Return where each label's F1 peaks on held-out rows, given (rows, labels) log-odds.

    The exact peak follows single rows, so the counts are blurred over nearby cuts. Each label also
    borrows a few rows' worth of all labels' counts, which settle those that it has no rows for.
    A row whose `truth` is -1 counts neither way.
    """
    scores, truth = np.where(truth < 0, -np.inf, scores), truth > 0
    if not truth.any():
        return [0.5] * truth.shape[1]
    hits = np.array([_above(s[t]) for s, t in zip(scores.T, truth.T, strict=True)])
    sizes = np.array([_above(column) for column in scores.T]) + truth.sum(axis=0)[:, None]
    borrowed = _POOLED_ROWS / truth.sum()
    hits, sizes = (
        gaussian_filter1d(each + borrowed * each.sum(axis=0), _BLUR / _STEP, mode="nearest")
        for each in (hits, sizes)
    )
    f1 = 2 * hits / sizes
    # Where the rows are cleanly apart, many cuts tie. The nearest to even odds is taken.
    tied = f1 >= f1.max(axis=1, keepdims=True) - 1e-4
    return expit(_CUTS[np.where(tied, abs(_CUTS), np.inf).argmin(axis=1)]).round(4).tolist()


def _above(scores: np.ndarray) -> np.ndarray:
    """Count the scores that reach each cut."""
    return len(scores) - np.searchsorted(np.sort(scores), _CUTS)
