"""Choosing a linear model's regularisation on rows left out, then fitting it in full."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

from newtoncg.models.linear import Head, SparseMatrix
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.linear.design import Design, DesignFor, arranged
from newtoncg.training.linear.folds import choose_folds, side_by_side
from newtoncg.training.linear.solver import Solver
from newtoncg.training.problem import Fitted, Judged, Problem, Split, judge, weighted_loss
from newtoncg.training.progress import activity

logger = logging.getLogger(__name__)

_FINAL_TOLERANCE = 0.01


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
        """`design_for` has the features of the training rows and then of the validation rows."""
        problem, trained = self._problem, len(self._problem.train.texts)
        design, judges = self._design(design_for, trained), problem.validation
        if folds := [] if self._began_without_folds(design) else choose_folds(problem, design):
            design = self._crossed_design(design_for, folds)
            judged = [row for fold in folds for row in fold]
            judges = problem.all_rows.select(judged)
        design = _ready(design)
        while c := self.progress.next_c(problem.grid.values):
            self._try(design, c, judges)
        rows = len(problem.final_rows.texts)
        if problem.held_out:
            del design  # The largest thing in memory.
            design = _ready(self._design(design_for, rows))

        best = self.progress.best
        logger.info("Fitting %d rows with C = %g.", rows, best["c"])
        scorer = design.scorer(self._solve(design, best["c"], _FINAL_TOLERANCE))
        details = {"c": best["c"], "search": self.progress.trials, "fitted_rows": rows}
        if not folds:
            return Fitted(scorer, best["logits"], details)
        by_row = torch.zeros(rows, problem.objective.columns)
        by_row[judged] = best["logits"]
        details["folds"] = len(folds)
        crossed = Judged(best["logits"], judges.targets, judges.weights)
        return Fitted(scorer, by_row[trained:], details, crossed)

    def save_if_due(self) -> None:
        if self._checkpoints.due():
            self._checkpoints.save(vars(self.progress))

    def _design(
        self, design_for: DesignFor, fitted: int, order: np.ndarray | None = None
    ) -> Design:
        rows = self._problem.all_rows
        design = design_for(arranged(rows.targets, order)[:fitted], order)
        if rows.weights is None:
            return design
        weights, added = arranged(rows.weights, order)[:fitted], len(design.targets) - fitted
        return replace(design, weights=F.pad(weights, (0, added), value=1.0))

    def _crossed_design(self, design_for: DesignFor, folds: list[list[int]]) -> Design:
        rows = np.arange(len(self._problem.all_rows.texts))
        logger.info("Rows are few, so %d folds take turns to validate.", len(folds))
        designs = []
        for fold in folds:
            kept = np.delete(rows, fold)
            designs.append(self._design(design_for, len(kept), np.concatenate([kept, fold])))
        return side_by_side(designs)

    def _began_without_folds(self, design: Design) -> bool:
        """A checkpoint of an earlier release goes on as it began."""
        head = self.progress.best.get("head") or (self.progress.solver or {}).get("parameters")
        return head is not None and len(head[0]) == design.others.shape[1]

    def _try(self, design: Design, c: float, judges: Split) -> None:
        """Judge by the loss, which is steadier than accuracy, and calibrate it as the end will."""
        objective, progress = self._problem.objective, self.progress
        head = self._solve(design, c, self._problem.grid.tolerance)
        logits = head.logits(design.others)
        trial = {
            "c": c,
            **judge(objective, logits, judges.targets, judges.weights, calibrated=True),
        }
        accuracy = f", accuracy {trial['accuracy']:.1%}" if "accuracy" in trial else ""
        logger.info("C = %g: validation loss %.4f%s.", c, trial["loss"], accuracy)
        progress.trials.append(trial)
        if not progress.best or trial["loss"] < progress.best["loss"]:
            progress.best = {**trial, "head": tuple(head), "logits": logits}
        self._checkpoints.save(vars(progress))

    def _solve(self, design: Design, c: float, tolerance: float) -> Head:
        """Start from the best head so far, or from the mean of its folds."""
        objective, progress = self._problem.objective, self.progress
        if progress.best:
            start, width = Head(*progress.best["head"]), design.others.shape[1]
            if len(start.weight) > width:
                start = Head(start.weight.unflatten(0, (-1, width)).mean(dim=0), start.bias)
        else:
            start = Head.zeros(design.others.shape[1], objective.columns)
            if self._problem.first_scores is not None:
                start.bias.copy_(self._problem.first_scores)
        loss = weighted_loss(objective, design.weights)
        solver = Solver(design.fitted, design.targets, loss, start, c, tolerance)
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


def _ready(design: Design) -> Design:
    """Put sparse features in the form that the solver can differentiate through."""
    if isinstance(design.fitted, sparse.csr_array):
        return replace(design, fitted=SparseMatrix(design.fitted))
    return design
