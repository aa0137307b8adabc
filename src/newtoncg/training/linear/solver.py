"""One regularised linear model, solved a Newton iteration at a time."""

import math
from collections.abc import Callable
from typing import Any

import torch

from newtoncg.models.linear import Features, Head
from newtoncg.optim.full_batch import FullBatchNewtonCG

_MOST_STEPS = 50


class Solver:
    """Minimises Σ row's loss + ‖weight‖² / (2 C), with a free bias. `loss` is the mean.

    A bias acts on every row and a feature on few, so the bias has far more curvature. Solving for
    it in small units, with the scores centred, spares CG its largest eigenvalues and moves no
    optimum.

    The penalty bounds the distance to the minimum by C ‖gradient‖² / 2. The solver is `done` one
    full step after that bound falls under the share `tolerance` of the objective.
    """

    def __init__(
        self,
        features: Features,
        targets: torch.Tensor,
        loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        start: Head,
        c: float,
        tolerance: float,
    ) -> None:
        self._features, self._targets, self._mean_loss = features, targets, loss
        self._decay, self._tolerance = 1 / (c * len(targets)), tolerance
        self._bias_unit = math.sqrt(0.0025 + len(start.bias) / len(targets))
        self._weight = start.weight.clone().requires_grad_()
        self._offset = ((start.bias + self._mean_score()) / self._bias_unit).requires_grad_()
        self._optimizer = FullBatchNewtonCG([self._weight], self._decay, process_group=False)
        self._optimizer.add_param_group({"params": [self._offset], "weight_decay": 0.0})
        self.steps, self.done = 0, False

    def step(self) -> None:
        """Keep CG short at first: the curvature changes too fast for long solves to pay."""
        for group in self._optimizer.param_groups:
            group["cg_max_iter"] = max(4, self.steps)
        objective = self._optimizer.step(self._loss).item()
        report = self._optimizer.last_step
        assert report is not None
        self.steps += 1
        settled = report.gradient_norm**2 / (2 * self._decay) <= self._tolerance * objective
        stuck = report.step_size == 0
        self.done = (settled and report.step_size == 1) or stuck or self.steps >= _MOST_STEPS

    def head(self) -> Head:
        bias = self._bias_unit * self._offset.detach() - self._mean_score()
        return Head(self._weight.detach(), bias)

    def state_dict(self) -> dict[str, Any]:
        return {
            "parameters": [self._weight.detach(), self._offset.detach()],
            "optimizer": self._optimizer.state_dict(),
            "status": [self.steps, self.done],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for parameter, saved in zip((self._weight, self._offset), state["parameters"], strict=True):
            parameter.detach().copy_(saved)
        self._optimizer.load_state_dict(state["optimizer"])
        self.steps, self.done = state["status"]

    def _loss(self) -> torch.Tensor:
        scores = self._features @ self._weight
        shift = self._bias_unit * self._offset - scores.sum(dim=0) / len(scores)
        return self._mean_loss(scores + shift, self._targets)

    def _mean_score(self) -> torch.Tensor:
        return (self._features @ self._weight.detach()).mean(dim=0)
