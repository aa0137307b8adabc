"""Cross-validation as one problem, since on few rows a solve costs what its calls cost.

Each fold has its own features and weights, side by side, and their losses add up. The folds share
only the bias, which also keeps it finite for a label that one of them lacks.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from scipy import sparse

from newtoncg.data.corpora.split import deal
from newtoncg.training.linear.design import Design
from newtoncg.training.problem import Problem

_FOLDS = 5
_ENOUGH_VALIDATION = 200
_MOST_WEIGHTS = 2**25


def choose_folds(problem: Problem, design: Design) -> list[list[int]]:
    """Return the rows that each fold leaves out, or nothing if the validation rows should choose.

    `design` tells how large one fold's solve would be.
    """
    scarce = len(problem.validation.texts) < _ENOUGH_VALIDATION
    plain = isinstance(design.others, sparse.csr_array | torch.Tensor)
    small = _FOLDS * design.others.shape[1] * problem.objective.columns <= _MOST_WEIGHTS
    if not (problem.held_out and problem.few_rows and scarce and plain and small):
        return []
    rows = problem.all_rows
    folds = deal(rows.texts, rows.targets.tolist(), _FOLDS, classes=rows.targets.ndim == 1)
    return folds if len(folds) > 1 else []


def side_by_side(designs: Sequence[Design]) -> Design:
    """Return the design whose rows and columns are those of each in turn."""
    weights = [design.weights for design in designs if design.weights is not None]
    return replace(
        designs[0],
        fitted=_diagonal([design.fitted for design in designs]),
        targets=torch.cat([design.targets for design in designs]),
        others=_diagonal([design.others for design in designs]),
        weights=torch.cat(weights) if weights else None,
    )


def _diagonal(blocks: list) -> "sparse.csr_array | _Diagonal":
    if isinstance(blocks[0], torch.Tensor):
        return _Diagonal(blocks)
    return sparse.block_diag(blocks, format="csr")


class _Diagonal:
    """A block-diagonal matrix of dense blocks that are equally wide."""

    def __init__(self, blocks: Sequence[torch.Tensor]) -> None:
        self._blocks = blocks
        self.shape = sum(map(len, blocks)), len(blocks) * blocks[0].shape[1]

    def __matmul__(self, weight: torch.Tensor) -> torch.Tensor:
        return torch.cat([*map(torch.matmul, self._blocks, weight.chunk(len(self._blocks)))])
