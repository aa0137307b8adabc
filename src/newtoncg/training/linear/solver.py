"""One regularised linear model, solved a Newton iteration at a time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch

from newtoncg.models.linear import Features, Head
from newtoncg.optim.full_batch import FullBatchNewtonCG
from newtoncg.optim.report import StepReport
from newtoncg.training.linear.support import Shortlist


class NewtonSolver(ABC):
    """What `Search` steps until it is `done`, and what a checkpoint holds of it."""

    most_steps = most_products = 50

    def __init__(self, parameters: list[torch.Tensor], optimizer: FullBatchNewtonCG) -> None:
        self._parameters, self._optimizer = parameters, optimizer
        self.steps, self.done = 0, False
        self._before = 0.0  # The objective before the last step, if that was a full one.

    @abstractmethod
    def _loss(self) -> torch.Tensor: ...

    @abstractmethod
    def _settled(self, objective: float, report: StepReport) -> bool: ...

    def step(self) -> None:
        """Keep CG short at first: the curvature changes too fast for long solves to pay."""
        for group in self._optimizer.param_groups:
            group["cg_max_iter"] = min(max(4, self.steps), self.most_products)
        objective = self._optimizer.step(self._loss).item()
        report = self._optimizer.last_step
        assert report is not None
        self.steps += 1
        stuck = report.step_size == 0 or self.steps >= self.most_steps
        self.done = stuck or self._settled(objective, report)
        self._before = objective if report.step_size == 1 else 0.0

    def state_dict(self) -> dict[str, Any]:
        return {
            "parameters": [each.detach() for each in self._parameters],
            "optimizer": self._optimizer.state_dict(),
            "status": [self.steps, self.done, self._before],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for parameter, saved in zip(self._parameters, state["parameters"], strict=True):
            parameter.detach().copy_(saved)
        self._optimizer.load_state_dict(state["optimizer"])
        self.steps, self.done, *before = state["status"]
        self._before = sum(before)  # Earlier releases stored none for a head.


class Solver(NewtonSolver):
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
        self._weight = start.weight.clone().requires_grad_()
        optimizer = FullBatchNewtonCG([self._weight], self._decay, process_group=False)
        super().__init__([self._weight], optimizer)
        self._add_bias(start.bias)

    def _add_bias(self, bias: torch.Tensor) -> None:
        self._bias_unit = math.sqrt(0.0025 + len(bias) / len(self._targets))
        self._offset = ((bias + self._mean_score()) / self._bias_unit).requires_grad_()
        self._optimizer.add_param_group({"params": [self._offset], "weight_decay": 0.0})
        self._parameters.append(self._offset)

    def head(self) -> Head:
        bias = self._bias_unit * self._offset.detach() - self._mean_score()
        return Head(self._weight.detach(), bias)

    def _settled(self, objective: float, report: StepReport) -> bool:
        bound = report.gradient_norm**2 / (2 * self._decay)
        return bound <= self._tolerance * objective and report.step_size == 1

    def _loss(self) -> torch.Tensor:
        scores = self._features @ self._weight
        shift = self._bias_unit * self._offset - scores.sum(dim=0) / len(scores)
        return self._mean_loss(scores + shift, self._targets)

    def _mean_score(self) -> torch.Tensor:
        return (self._features @ self._weight.detach()).mean(dim=0)


class ShortlistSolver(Solver):
    """Takes a `Shortlist`, and keeps the starting bias: one fitted to it would be far too high."""

    _features: Shortlist

    def _add_bias(self, bias: torch.Tensor) -> None:
        self._bias = bias

    def head(self) -> Head:
        return Head(self._weight.detach(), self._bias)

    def _loss(self) -> torch.Tensor:
        scores = self._features @ self._weight + self._bias[self._features.labels]
        return self._mean_loss(scores, self._targets)
