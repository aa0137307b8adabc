"""Choosing a CRF's regularisation on the validation sentences, then fitting it in full."""

import logging
from dataclasses import dataclass, field
from typing import Any

import torch

from newtoncg.data.tagged.states import States
from newtoncg.models.crf import Chains, viterbi
from newtoncg.tasks.tag.linear.solver import Design, Solver, Weights
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.progress import activity

logger = logging.getLogger(__name__)

C_VALUES = (0.125, 0.5, 2.0)
_SEARCH_TOLERANCE = 0.01
_FINAL_TOLERANCE = 0.001


@dataclass
class Progress:
    """All that a checkpoint holds. Features are quick to find again, but encodings are not."""

    encoded: list[torch.Tensor] = field(default_factory=list)
    trials: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)  # A trial, with its weights.
    solver: dict[str, Any] | None = None  # The state of an unfinished solve.


class Search:
    """Goes on from the checkpoint, and saves one after each C and during any long solve."""

    def __init__(self, states: States, checkpoints: Checkpoints) -> None:
        self._states, self._checkpoints = states, checkpoints
        self.progress = Progress(**checkpoints.load() or {})

    def choose(self, train: Design, validation: Design) -> Weights:
        """Raise C until the validation F1 falls, and return the best trial's weights."""
        progress = self.progress
        for c in C_VALUES[len(progress.trials) :]:
            if progress.trials and progress.best["c"] != progress.trials[-1]["c"]:
                break
            weights = self._solve(train, c, _SEARCH_TOLERANCE)
            progress.trials.append(trial := {"c": c, "f1": self._f1(weights, validation)})
            logger.info("C = %(c)g: validation F1 %(f1).3f.", trial)
            if trial["f1"] >= progress.best.get("f1", 0):
                progress.best = {**trial, "weights": tuple(weights)}
            self._checkpoints.save(vars(progress))
        return Weights(*progress.best["weights"])

    def finish(self, design: Design) -> Weights:
        logger.info(
            "Fitting %d sentences with C = %g.", len(design.targets), self.progress.best["c"]
        )
        return self._solve(design, self.progress.best["c"], _FINAL_TOLERANCE)

    def save_if_due(self) -> None:
        if self._checkpoints.due():
            self._checkpoints.save(vars(self.progress))

    def _solve(self, design: Design, c: float, tolerance: float) -> Weights:
        """Start from the best weights so far."""
        progress = self.progress
        start = Weights(*progress.best["weights"]) if progress.best else None
        solver = Solver(design, self._states, start, c, tolerance)
        if progress.solver:
            solver.load_state_dict(progress.solver)
        with activity(f"C = {c:g}") as show:
            while not solver.done:
                solver.step()
                progress.solver = solver.state_dict()
                self.save_if_due()
                show(f"C = {c:g}, Newton step {solver.steps}")
        progress.solver = None
        return solver.weights()

    def _f1(self, weights: Weights, design: Design) -> float:
        states, lengths = self._states, [len(each) for each in design.targets]
        scores = design.scores(weights.features) + torch.from_numpy(states.edges(lengths))
        transitions = weights.transitions + torch.from_numpy(states.transitions())
        paths = viterbi(scores, transitions, Chains(torch.tensor(lengths))).split(lengths)
        right = total = 0
        for path, target in zip(paths, design.targets, strict=True):
            found, wanted = set(states.decode(path.numpy())), set(states.decode(target))
            right, total = right + len(found & wanted), total + len(found) + len(wanted)
        return 2 * right / max(total, 1)
