"""Choosing a linear model's regularisation on the validation rows, then fitting it in full."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from newtoncg.inference.scorers.scorer import Scorer
from newtoncg.models.linear import Features, Head
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.linear.solver import Solver
from newtoncg.training.problem import Fitted, Problem
from newtoncg.training.progress import activity

logger = logging.getLogger(__name__)

_FINAL_TOLERANCE = 0.01


@dataclass(frozen=True)
class Design:
    """The features of the first rows, which are fitted, and of the others.

    Whatever features learn from data, they learn from the fitted rows alone. The columns are the
    same however many those are, so that one solution can start the next solve.
    """

    fitted: Features
    targets: torch.Tensor
    others: Features
    scorer: Callable[[Head], Scorer]


DesignFor = Callable[[torch.Tensor], Design]


@dataclass
class Progress:
    """All that a checkpoint holds. N-grams are quick to count again, but encodings are not."""

    encoded: list[torch.Tensor] = field(default_factory=list)
    trials: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)  # A trial, with its head and logits.
    solver: dict[str, Any] | None = None  # The state of an unfinished solve.

    def next_c(self, values: Sequence[float]) -> float | None:
        """Raise C for as long as that lowers the validation loss."""
        improving = not self.trials or self.best["c"] == self.trials[-1]["c"]
        left = values[len(self.trials) :]
        return left[0] if left and improving else None


class Search:
    """Goes on from the checkpoint, and saves one after each C and during any long solve."""

    def __init__(self, problem: Problem, checkpoints: Checkpoints) -> None:
        self._problem, self._checkpoints = problem, checkpoints
        self.progress = Progress(**checkpoints.load() or {})

    def run(self, design_for: DesignFor) -> Fitted:
        """`design_for(targets)` fits the first so many of the training and validation rows."""
        problem = self._problem
        design = design_for(problem.train.targets)
        while c := self.progress.next_c(problem.grid.values):
            self._try(design, c)
        if problem.held_out:
            del design  # The largest thing in memory.
            design = design_for(torch.cat([problem.train.targets, problem.validation.targets]))

        best, rows = self.progress.best, len(design.targets)
        logger.info("Fitting %d rows with C = %g.", rows, best["c"])
        head = self._solve(design, best["c"], _FINAL_TOLERANCE)
        details = {"c": best["c"], "search": self.progress.trials, "fitted_rows": rows}
        return Fitted(design.scorer(head), best["logits"], details)

    def save_if_due(self) -> None:
        if self._checkpoints.due():
            self._checkpoints.save(vars(self.progress))

    def _try(self, design: Design, c: float) -> None:
        """Judge by the loss, which is steadier than accuracy, and calibrate it as the end will."""
        progress, targets = self.progress, self._problem.validation.targets
        objective = self._problem.objective
        head = self._solve(design, c, self._problem.grid.tolerance)
        logits = head.logits(design.others)
        trial = {"c": c, **objective.figures(objective.calibrate(logits, targets), targets)}
        accuracy = f", accuracy {trial['accuracy']:.1%}" if "accuracy" in trial else ""
        logger.info("C = %g: validation loss %.4f%s.", c, trial["loss"], accuracy)
        progress.trials.append(trial)
        if not progress.best or trial["loss"] < progress.best["loss"]:
            progress.best = {**trial, "head": tuple(head), "logits": logits}
        self._checkpoints.save(vars(progress))

    def _solve(self, design: Design, c: float, tolerance: float) -> Head:
        """Start from the best head so far."""
        objective, progress = self._problem.objective, self.progress
        if progress.best:
            start = Head(*progress.best["head"])
        else:
            start = Head.zeros(design.others.shape[1], objective.columns)
            if self._problem.first_scores is not None:
                start.bias.copy_(self._problem.first_scores)
        solver = Solver(design.fitted, design.targets, objective.loss, start, c, tolerance)
        if progress.solver:
            solver.load_state_dict(progress.solver)
        del start
        with activity(f"C = {c:g}") as show:
            while not solver.done:
                solver.step()
                show(f"C = {c:g}, Newton step {solver.steps}")
                progress.solver = solver.state_dict()
                self.save_if_due()
        progress.solver = None
        return solver.head()
