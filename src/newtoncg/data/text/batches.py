"""Batches of texts of similar length, so that little time goes to padding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

_JITTER = 0.05  # Lengths count as equal within this share, so batches differ between epochs.


def shuffled_batches(
    lengths: np.ndarray, count: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Deal the row numbers into `count` batches in random order, whose sizes differ by at most 1.

    So there is no small last batch to take a noisy step or to leave a process without rows.
    """
    jittered = lengths * random.uniform(1 - _JITTER, 1 + _JITTER, len(lengths))
    batches = np.array_split(jittered.argsort(), count)
    return [batches[index] for index in random.permutation(count)]


def sorted_batches(rows: Sequence[np.ndarray], size: int = 64) -> list[list[int]]:
    """Return the row numbers in batches from the shortest to the longest, for scoring."""
    order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
    return [order[start : start + size] for start in range(0, len(order), size)]


def pad(rows: Sequence[np.ndarray], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the ids as (batch, time), and a mask that is true at the real ones."""
    ids = pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True, padding_value=-1)
    ids = ids.to(device)
    return ids.clamp(min=0), ids >= 0
