"""Training any task whose model is a scorer of texts or of pairs."""

import logging
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import torch

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.families.linear import fit_linear
from newtoncg.tasks.families.neural import ScoringLearner
from newtoncg.tasks.families.run import Run, Trained
from newtoncg.tasks.families.text_task import TextTask, label_names
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.blending import blend
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.problem import Fitted, Problem

logger = logging.getLogger(__name__)

_HARDLY_BETTER = 0.97

Measure = Callable[[torch.Tensor, torch.Tensor], dict[str, Any]]
"""Gives the figures to report of held-out scores and their targets."""


class Rows(NamedTuple):
    """Training and validation rows, as a `Problem` has them."""

    train: Examples
    validation: Examples
    held_out: bool

    @property
    def labels(self) -> list[Any]:
        """The label of each row that a final fit may learn from."""
        return self.train.labels + (self.validation.labels if self.held_out else [])


class TextRun(Run):
    """A task brings two functions.

    `pose` makes the problem, given the labels of any model to start from. `finish` calibrates the
    fitted scorer, and returns the task's model and how to measure it.
    """

    pools = True  # It reads an encoder's one vector for a text.

    def __init__(
        self,
        data: Data | Examples,
        settings: TrainSettings,
        pose: Callable[[Rows, TrainSettings, list[str]], Problem],
        finish: Callable[[Rows, Problem, Fitted], tuple[Any, Measure]],
    ) -> None:
        super().__init__(settings)
        spec, known = cast(TextTask, settings.spec), self.start.labels if self.start else []
        examples, given = data if isinstance(data, Examples) else spec.read_all(data, known), None
        self.identity["the training data"] = fingerprint(examples.texts, examples.labels)
        if file := settings.validation_file:
            reading = data.options if isinstance(data, Data) else NO_OPTIONS
            options = settings.validation_options(reading)
            given = spec.read_examples(str(file), options, label_names(examples, known))
            self.identity["--validation"] = fingerprint(given.texts, given.labels)
        texts = given.texts if given else []
        kept, held, bridges = self.split(examples.texts, examples.labels, texts)
        train, others = examples.select(kept), examples.select(held + bridges)
        self.rows, self._finish = Rows(train, given or others or train, bool(held)), finish
        self.problem = pose(self.rows, self.settings, known)
        if bridges:
            self.problem = self.problem.set_aside(len(bridges))

    def starting_point(self, saved: Any) -> Any:
        """A language model lends its network, under an untrained head."""
        lends = hasattr(saved, "as_scorer")
        return SimpleNamespace(scorer=saved.as_scorer(), labels=[]) if lends else saved

    def learner(self, settings: TrainSettings) -> ScoringLearner:
        return ScoringLearner(self.problem, settings, self.start)

    @property
    def texts(self) -> tuple[list[str], list[str]]:
        return self.problem.train.texts, self.problem.validation.texts

    def train(self, checkpoints: Checkpoints) -> Trained:
        if self.settings.convex:
            self.fitted = fit_linear(self.problem, self.settings, checkpoints)
        else:
            details = self.fit_network(task := self.make(), checkpoints)
            self.fitted = Fitted(task.scorer, task.scorer.logits_of_ids(task.held), details)
        return self._measured(self.fitted)

    def blend(self, other: "TextRun") -> Trained:
        """Join its model with that of a copy, once both are trained."""
        return self._measured(blend(self.problem, self.fitted, other.fitted))

    def _measured(self, fitted: Fitted) -> Trained:
        model, measure = self._finish(self.rows, problem := self.problem, fitted)
        scores: dict[str, Any] = {"validation": None}
        if problem.validation is not problem.train:
            scores["validation"] = measure(fitted.validation_logits, problem.validation.targets)
        if fitted.crossed:
            scores["cross_validation"] = measure(*fitted.crossed[:2])
        return Trained(model, scores | fitted.details)


def warn_if_guessing(
    problem: Problem, logits: torch.Tensor, targets: torch.Tensor, blind: torch.Tensor
) -> None:
    """Set held-out scores against `blind` ones, the best that ignore the text."""
    loss = problem.objective.figures(logits, targets)["loss"]
    if loss > _HARDLY_BETTER * problem.objective.figures(blind.expand_as(logits), targets)["loss"]:
        logger.warning(
            "The model does hardly better on the validation rows than one that ignores the text. "
            "Check the text and label columns with newtoncg inspect, or train on more rows or "
            "for longer."
        )
