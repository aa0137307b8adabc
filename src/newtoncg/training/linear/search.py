"""Choosing a linear model's regularisation on rows left out, then fitting it in full."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

from newtoncg.data.corpora.split import apart_from
from newtoncg.models.linear import Head, SparseMatrix
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.interrupts import seconds_left
from newtoncg.training.linear.design import Design, DesignFor, arranged
from newtoncg.training.linear.folds import choose_folds, side_by_side
from newtoncg.training.linear.solver import NewtonSolver, ShortlistSolver, Solver
from newtoncg.training.linear.support import Shortlist
from newtoncg.training.problem import (
    Fitted,
    Predictions,
    Problem,
    Split,
    validation_figures,
    weighted_loss,
)
from newtoncg.training.progress import activity

logger = logging.getLogger(__name__)

_FINAL_TOLERANCE = 0.01
_FINAL_SHARE = 0.3  # Of a time limit, what the trials leave to the final fit.


@dataclass
class SearchState:
    """All that a checkpoint holds. N-grams are quick to count again, but encodings are not."""

    encoded: list[torch.Tensor] = field(default_factory=list)
    trials: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)  # A trial, with its solution.
    solver: dict[str, Any] | None = None  # The state of an unfinished solve.


class Search:
    """Goes on from the checkpoint, and saves one after each C and during any long work.

    Under a time limit, it tries fewer values and ends each solve early, after at least one step.
    """

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._spare = checkpoints, 0.0
        self.state = SearchState(**checkpoints.load() or {})

    def encode(self, encode: Callable[[Any], torch.Tensor], parts: Sequence[Any]) -> torch.Tensor:
        """Join the parts' vectors. Those that the checkpoint holds are not worked out again."""
        done = self.state.encoded
        logger.info("Encoding %d texts.", sum(map(len, parts)))
        for index in range(len(done), len(parts)):
            done.append(encode(parts[index]))
            self._save_if_due()
            if 5 * (index + 1) // len(parts) > 5 * index // len(parts):
                logger.info("Encoded %d%%.", 100 * (index + 1) // len(parts))
        return torch.cat(done)

    def untried(self, values: Sequence[float]) -> Iterator[float]:
        """Raise C for as long as the last trial is the best."""
        trials, left = self.state.trials, seconds_left()
        self._spare = _FINAL_SHARE * left if 0 < left < math.inf else 0.0
        for c in values[len(trials) :]:
            if trials and (self.state.best["c"] != trials[-1]["c"] or self._late()):
                break
            yield c
        self._spare = 0.0

    def solve(self, solver: NewtonSolver, c: float) -> None:
        if self.state.solver:
            solver.load_state_dict(self.state.solver)
        with activity(f"C = {c:g}") as show:
            while not (solver.done or (solver.steps and self._late())):
                solver.step()
                show(f"C = {c:g}, Newton step {solver.steps}")
                self.state.solver = solver.state_dict()
                self._save_if_due()
        self.state.solver = None

    def record(self, trial: dict[str, float], better: bool, **solution: Any) -> None:
        self.state.trials.append(trial)
        if better:
            self.state.best = trial | solution
        self._checkpoints.save(vars(self.state))

    def details(self, rows: int) -> dict[str, Any]:
        """Announce the final fit on so many rows, and return JSON values that tell of it."""
        logger.info("Fitting %d rows with C = %g.", rows, self.state.best["c"])
        return {"c": self.state.best["c"], "search": self.state.trials, "fitted_rows": rows}

    def _late(self) -> bool:
        return seconds_left() < self._spare

    def _save_if_due(self) -> None:
        if self._checkpoints.due():
            self._checkpoints.save(vars(self.state))


class HeadSearch(Search):
    """The search for a linear head on texts' features."""

    def __init__(self, problem: Problem, checkpoints: Checkpoints) -> None:
        super().__init__(checkpoints)
        self._problem = problem

    def run(self, design_for: DesignFor) -> Fitted:
        """`design_for` has the features of the training rows and then of the validation rows."""
        problem, trained = self._problem, len(self._problem.train.texts)
        design, held = self._design(design_for, trained), problem.validation
        if folds := [] if self._began_without_folds(design) else choose_folds(problem, design):
            design = self._crossed_design(design_for, folds)
            scored = [row for fold in folds for row in fold]
            held = problem.all_rows.select(scored)
        design = _ready(design)
        for c in self.untried(problem.grid.values):
            self._try(design, c, held)
        rows = len(problem.final_rows.texts)
        if problem.held_out:
            del design  # The largest thing in memory.
            design = _ready(self._design(design_for, rows))

        best, details = self.state.best, self.details(rows)
        scorer = design.scorer(self._solve(design, best["c"], _FINAL_TOLERANCE))
        if not folds:
            return Fitted(scorer, best["logits"], details)
        by_row = torch.zeros(rows, problem.objective.columns)
        by_row[scored] = best["logits"]
        details["folds"] = len(folds)
        crossed = Predictions(best["logits"], held.targets, held.weights)
        return Fitted(scorer, by_row[trained:][: len(problem.validation.texts)], details, crossed)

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
        texts = self._problem.all_rows.texts
        logger.info("Rows are few, so %d folds take turns to validate.", len(folds))
        designs = []
        for fold in folds:
            kept = apart_from(texts, np.delete(np.arange(len(texts)), fold).tolist(), fold)
            designs.append(self._design(design_for, len(kept), np.concatenate([kept, fold])))
        return side_by_side(designs)

    def _began_without_folds(self, design: Design) -> bool:
        """A checkpoint of an earlier release goes on as it began."""
        head = self.state.best.get("head") or (self.state.solver or {}).get("parameters")
        return head is not None and len(head[0]) == design.others.shape[1]

    def _try(self, design: Design, c: float, held: Split) -> None:
        """Choose by the loss, which is steadier than accuracy, and calibrate it as the end will."""
        head = self._solve(design, c, self._problem.grid.tolerance)
        logits, objective = head.logits(design.others)[: len(held.texts)], self._problem.objective
        trial = {"c": c} | validation_figures(
            objective, logits, held.targets, held.weights, calibrated=True
        )
        accuracy = f", accuracy {trial['accuracy']:.1%}" if "accuracy" in trial else ""
        logger.info("C = %g: validation loss %.4f%s.", c, trial["loss"], accuracy)
        better = not self.state.best or trial["loss"] < self.state.best["loss"]
        self.record(trial, better, head=tuple(head), logits=logits)

    def _solve(self, design: Design, c: float, tolerance: float) -> Head:
        """Start from the best head so far, or from the mean of its folds."""
        objective = self._problem.objective
        if self.state.best:
            start, width = Head(*self.state.best["head"]), design.others.shape[1]
            if len(start.weight) > width:
                start = Head(start.weight.unflatten(0, (-1, width)).mean(dim=0), start.bias)
        else:
            start = Head.zeros(design.others.shape[1], objective.columns)
            if self._problem.first_scores is not None:
                start.bias.copy_(self._problem.first_scores)
        kind, loss, targets = Solver, weighted_loss(objective, design.weights), design.targets
        if isinstance(design.fitted, Shortlist):
            loss, targets = objective.among(design.fitted.labels, targets, design.weights)
            kind = ShortlistSolver
        solver = kind(design.fitted, targets, loss, start, c, tolerance)
        del start
        self.solve(solver, c)
        return solver.head()


def _ready(design: Design) -> Design:
    """Put sparse features in the form that the solver can differentiate through."""
    if isinstance(design.fitted, sparse.csr_array):
        return replace(design, fitted=SparseMatrix(design.fitted))
    return design
