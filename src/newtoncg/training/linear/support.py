"""Weights for very many labels, where one for every n-gram and label would not fit in memory.

Dropping rare n-grams would drop what tells such labels apart. So the commonest n-grams keep a
weight for every label, and each other one has weights only for labels that it occurs with.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse

from newtoncg.models.linear import LinearMap, SparseMatrix

_SLOTS = 32  # Labels on a row's shortlist.
_CHUNK_SCORES = 2**20


@dataclass(frozen=True)
class Support:
    """Which weights exist. The solver sees one matrix: the full rows, then the others, packed.

    Attributes:
        common: The features that have a full row of weights.
        features, labels: The feature and the label of each other weight.
        marks: (rows, labels), with 1 where a row has a label.
        full_rows: False if the labels are so many that rows are fitted on shortlists.
    """

    common: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    marks: sparse.csr_array
    full_rows: bool

    @classmethod
    def choose(
        cls,
        counts: sparse.csr_array,
        targets: Any,
        labels: int,
        fitted: int,
        budget: int,
        full_rows: bool = True,
    ) -> Self:
        """Spend `budget` products a pass on the weights that the first `fitted` rows favour."""
        held, marks = abs(counts).sign(), _marks(targets, labels)
        spread = np.bincount(held.indices, minlength=held.shape[1])
        common = np.sort(
            np.argsort(-spread, kind="stable")[: max(1, full_rows * budget // 32 // labels)]
        )
        together = (held.T @ marks).tocoo()
        rare = ~np.isin(together.row, common)
        features, labels_of = together.row[rare], together.col[rare]
        seen = _at(held[:fitted].T @ marks[:fitted], features, labels_of)
        order = np.argsort(-seen.clip(min=1) / (spread[features] + 1), kind="stable")
        kept = np.sort(order[spread[features[order]].cumsum() <= budget // 2])
        return cls(common, features[kept], labels_of[kept], marks, full_rows)

    def matrices(self, fitted: sparse.csr_array, others: sparse.csr_array) -> tuple[Any, Any]:
        """Return the features of both sets of rows, in the form that the solver multiplies.

        A weight that only the other rows gave reason for takes no part, and so stays 0. Without
        `full_rows`, the fitted rows score only the labels whose mean row is nearest.
        """
        marks = self.marks[: fitted.shape[0]]
        if self.full_rows:
            live = _at(abs(fitted).sign().T @ marks, self.features, self.labels) > 0
            return PackedMatrix(fitted, self, live), PackedMatrix(others, self, live)
        means = _at(fitted.T @ marks, self.features, self.labels)
        means /= marks.sum(axis=0).clip(min=1)[self.labels]
        return Shortlist(fitted, self, means), PackedMatrix(others, self, means > 0)

    def unpack(self, weight: torch.Tensor, width: int) -> sparse.csr_array:
        """Return the solver's matrix as (features, labels)."""
        labels = self.marks.shape[1]
        rows = np.concatenate([np.repeat(self.common, labels), self.features])
        columns = np.concatenate([np.tile(np.arange(labels), len(self.common)), self.labels])
        places = rows.astype(np.int32), columns.astype(np.int32)
        return sparse.csr_array((weight.numpy().ravel()[: len(rows)], places), (width, labels))


class PackedMatrix:
    """Rows of features, to be multiplied by weights that are packed as a `Support` says."""

    def __init__(self, matrix: sparse.csr_array, support: Support, live: np.ndarray) -> None:
        rows, labels = matrix.shape[0], support.marks.shape[1]
        self._common, self._full = SparseMatrix(matrix[:, support.common]), len(support.common)
        self.shape = rows, self._full + len(support.features) // labels + 1
        reach = matrix.T.tocsr()[support.features]  # For each weight, the rows that it acts on.
        sizes, index = np.diff(reach.indptr), np.int32 if rows * labels < 2**31 else np.int64
        scores = reach.indices.astype(index) * labels + np.repeat(support.labels, sizes)
        values = reach.data * np.repeat(live, sizes)
        self._rare = sparse.csr_array((values, scores, reach.indptr), (len(live), rows * labels))

    def __matmul__(self, weight: torch.Tensor) -> torch.Tensor:
        rare = weight[self._full :].flatten()[: self._rare.shape[0]]
        scores = LinearMap.apply(rare, self._scores, self._gradient)
        return (self._common @ weight[: self._full]).add_(scores)

    def _scores(self, weights: torch.Tensor) -> torch.Tensor:
        labels = self._rare.shape[1] // max(self.shape[0], 1)
        return torch.from_numpy(self._rare.T @ weights.numpy()).view(self.shape[0], labels)

    def _gradient(self, scores: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self._rare @ scores.flatten().numpy())


class Shortlist:
    """Rows of features that give scores (rows, slots) to `labels`, which has that shape too.

    With thousands of labels, a score for every row and label takes too much memory and time. Most
    labels are no rival to a row's own, so it is trained only against the likeliest few.
    """

    def __init__(self, matrix: sparse.csr_array, support: Support, guess: np.ndarray) -> None:
        """`guess` holds rough weights, by which the labels are listed."""
        rows, labels = matrix.shape[0], support.marks.shape[1]
        self._start = len(support.common) * labels
        self.shape = rows, len(support.common) + len(support.features) // labels + 1
        places = support.features, support.labels
        rough = sparse.csr_array((guess, places), (matrix.shape[1], labels))
        random, size, lists = np.random.default_rng(0), _CHUNK_SCORES // labels, []
        for start in range(0, rows, size):
            scores = (matrix[start : start + size] @ rough).toarray()
            scores += 1e-6 * random.random(scores.shape, np.float32)  # Breaks ties among zeros.
            scores[support.marks[start : start + len(scores)].nonzero()] = np.inf
            lists.append(torch.from_numpy(scores).topk(_SLOTS).indices.sort().values)
        self.labels = torch.cat(lists)
        listed = (self.labels.numpy() + labels * np.arange(rows)[:, None]).ravel()
        listed = listed.astype(np.int32 if rows * labels < 2**31 else np.int64)
        reach = matrix.T.tocsr()[support.features]  # For each weight, the rows that it acts on.
        sizes = np.diff(reach.indptr)
        cells = reach.indices.astype(listed.dtype) * labels + np.repeat(support.labels, sizes)
        slots = np.searchsorted(listed[:-1], cells).astype(reach.indptr.dtype)
        reach.data *= (listed[slots] == cells) & np.repeat(guess > 0, sizes)
        parts = reach.data, slots, reach.indptr
        acting = sparse.csr_array(parts, (len(guess), len(listed)))
        acting.eliminate_zeros()
        self._matrix = SparseMatrix(acting.T.tocsr())

    def __matmul__(self, weight: torch.Tensor) -> torch.Tensor:
        rare = weight.flatten()[self._start :][: self._matrix.shape[1]]
        return (self._matrix @ rare[:, None]).view(self.labels.shape)


def _marks(targets: Any, labels: int) -> sparse.csr_array:
    """Targets are each row's class, or each row's yes or no to every label."""
    if targets.ndim == 2:
        return sparse.csr_array(targets > 0, dtype=np.float32)
    return sparse.eye_array(labels, dtype=np.float32, format="csr")[targets]


def _at(matrix: sparse.sparray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix.tocsr()[rows, columns] if len(rows) else np.zeros(0)
