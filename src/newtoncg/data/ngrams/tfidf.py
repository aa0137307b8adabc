"""From n-gram counts to features: sublinear TF-IDF that favours what tells classes apart."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_PRIOR_TEXTS = 2.0  # Each n-gram is smoothed as if it were also in this many average texts.


def learn_scales(counts: sparse.csr_array, targets: np.ndarray, fewest: int) -> np.ndarray:
    """Return a scale for each n-gram, which is 0 for those in under `fewest` texts.

    It is the inverse document frequency times the fourth root of KL(classes of the texts that hold
    the n-gram ‖ classes of all texts). That root grows like the square root of the log-count ratio
    of Wang and Manning's NBSVM, but is defined for any number of classes.
    """
    _, classes = np.unique(targets, return_inverse=True)
    marks = sparse.eye_array(classes.max() + 1, dtype=np.float32, format="csr")[classes]
    spread = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = 1 + np.log((1 + len(targets)) / (1 + spread))
    scales = rarity * divergence(counts, marks, _PRIOR_TEXTS) ** 0.25
    return (scales * (spread >= fewest)).astype(np.float32)


def divergence(counts: sparse.csr_array, marks: sparse.csr_array, prior_texts: float) -> np.ndarray:
    """Return KL(labels of the texts that hold an n-gram ‖ labels of all), for each n-gram.

    `marks` is (texts, labels). The labels that an n-gram never has are summed in closed form.
    """
    holders = (marks.T.tocsr() @ counts.sign()).astype(np.float64).tocoo()  # (labels, n-grams)
    sizes = holders.sum(axis=1) + 1  # Longer texts hold more n-grams.
    priors, totals = (sizes / sizes.sum())[holders.row], holders.sum(axis=0) + prior_texts
    absent = prior_texts / totals * np.log(prior_texts / totals)
    shares = (holders.data + prior_texts * priors) / totals[holders.col]
    terms = shares * np.log(shares / priors) - priors * absent[holders.col]
    return (absent + np.bincount(holders.col, terms, len(totals))).clip(min=0)


def weigh(counts: Sequence[sparse.csr_array], scales: Sequence[np.ndarray]) -> sparse.csr_array:
    """Put the blocks side by side, as (1 + log count) * scale with rows of length 1 in each."""
    return sparse.hstack(list(map(_weigh_block, counts, scales)), format="csr")


def _weigh_block(counts: sparse.csr_array, scales: np.ndarray) -> sparse.csr_array:
    def filled(values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)

    values = (1 + np.log(counts.data)) * scales[counts.indices]
    lengths = np.sqrt(filled(values**2).sum(axis=1))
    values /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(counts.indptr))
    return filled(values)
