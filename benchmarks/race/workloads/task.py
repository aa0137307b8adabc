"""What a workload gives the race: a new model, its loss on some rows, and its figures."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from newtoncg.errors import InputError


@dataclass(frozen=True)
class Task:
    """
    Attributes:
        lengths: Of the training rows, which are batched with others of their length.
        validate: The loss on held-out rows.
        finish: Further figures, which are measured only at a run's end.
    """

    model: nn.Module
    lengths: np.ndarray
    loss: Callable[[np.ndarray], Tensor]
    validate: Callable[[], float]
    finish: Callable[[], dict[str, float]] = dict


def supervised(model: nn.Module, lengths: Sequence[int], held: int, loss: Callable) -> Task:
    """The first `held` rows validate. `loss` takes row numbers, and returns their mean."""
    lengths = np.array(lengths)
    batches = np.array_split(lengths[:held].argsort(kind="stable"), held // 50)

    def validate() -> float:
        return torch.stack([loss(rows) for rows in batches]).mean().item()

    return Task(model, lengths[held:], lambda rows: loss(rows + held), validate)


def shuffled(rows: Sequence) -> list:
    return [rows[row] for row in np.random.default_rng(0).permutation(len(rows))]


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def data_file(name: str) -> Path:
    folder = os.environ.get("NEWTONCG_DATA", Path(__file__).parents[4] / "shared" / "data")
    if not (path := Path(folder, name)).is_file():
        raise InputError(
            f"{path} does not exist. Set NEWTONCG_DATA to a folder of the data sets that "
            "benchmarks/race/README.md names."
        )
    return path
