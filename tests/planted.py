"""A task so small that what an optimizer does on it can be worked out by hand."""

import numpy as np
import torch


class Bowl:
    """The loss is (w - 1)² / 2 from w = 0, so plain descent at rate 1 solves it in a step."""

    def __init__(self, run=None):
        self.model = torch.nn.Linear(1, 1, bias=False, dtype=torch.float64)
        torch.nn.init.zeros_(self.model.weight)
        self.seen = []

    def batches(self, random):
        return np.split(random.permutation(20), 10)

    def loss(self, rows):
        self.seen.append(rows.tolist())
        return (self.model.weight.sum() - 1) ** 2 / 2

    def last_accuracy(self):
        return len(self.seen) % 2

    def validate(self):
        error = self.model.weight.item() - 1
        return {"loss": error * error / 2, "accuracy": 1 - abs(error)}
