"""Features as the search for C takes them, whatever they are made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from newtoncg.inference.scorers.scorer import Scorer
from newtoncg.models.linear import Features, Head


@dataclass(frozen=True)
class Design:
    """The features of the first rows, which are fitted, and of the others.

    Whatever features learn from data, they learn from the fitted rows alone. The columns are the
    same however many those are, so that one solution can start the next solve. Rows that the design
    adds of its own come last among the fitted ones.
    """

    fitted: Features
    targets: torch.Tensor
    others: Features
    scorer: Callable[[Head], Scorer]
    weights: torch.Tensor | None = None


DesignFor = Callable[[torch.Tensor, np.ndarray | None], Design]
"""Fits as many rows as there are targets. The array says in which order to put the rows first."""


def arranged(rows: Any, order: np.ndarray | None) -> Any:
    return rows if order is None else rows[order]
