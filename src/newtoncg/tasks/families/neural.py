"""A network that maps a text to scores, as the training loop takes it."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from newtoncg.data.text.batches import pad
from newtoncg.data.text.tokens import unknown_share
from newtoncg.data.vectors.formats import is_vector_file
from newtoncg.errors import InputError
from newtoncg.inference.scorers.gpt import GptPairScorer, GptScorer
from newtoncg.inference.scorers.neural import BatchScorer, NeuralPairScorer, NeuralScorer
from newtoncg.models.network import Architecture
from newtoncg.tasks.families.minibatch import Learner, copy_rows, embedded_network, fetch_encoder
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.problem import Problem, validation_figures, weighted_loss

logger = logging.getLogger(__name__)

_MANY_UNKNOWN = 0.2


class ScoringLearner(Learner):
    """Each window of a long text is a row with that text's target, so batches have a bound."""

    def __init__(self, problem: Problem, settings: TrainSettings, start: Any) -> None:
        self.problem, self.scorer = problem, _scorer(problem, settings, start and start.scorer)
        head = self.scorer.network.output
        if problem.first_scores is not None and head.bias is not None:
            head.bias.detach().copy_(problem.first_scores)
        if start:
            copy_rows(start.scorer.network.output, start.labels, head, problem.labels)
        windows = self.held = self.scorer.encode(problem.train.texts)
        if problem.validation is not problem.train:
            self.held = self.scorer.encode(problem.validation.texts)
        self._owners = np.repeat(np.arange(len(windows)), list(map(len, windows)))
        super().__init__(self.scorer.network, [row for each in windows for row in each], settings)
        reported = is_vector_file(Path(settings.embeddings).expanduser())  # It gave its coverage.
        share = unknown_share(self.scorer.tokenizer, self.rows)
        if isinstance(self.scorer, NeuralScorer) and not reported and share > _MANY_UNKNOWN:
            logger.warning(
                "%.0f%% of the training tokens have no embedding. %s --embeddings for this "
                "language, or learn them from the data by --embeddings random.",
                *(100 * share, "Leave out --init-from and give" if start else "Give"),
            )

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        logits = self.model(*pad([self.rows[row] for row in rows], self.device))
        train, texts = self.problem.train, self._owners[rows]
        weights = None if train.weights is None else train.weights[texts].to(self.device)
        self._last = logits.detach(), train.targets[texts].to(self.device)
        return weighted_loss(self.problem.objective, weights)(logits, self._last[1])

    def last_accuracy(self) -> float | None:
        return self.problem.objective.figures(*self._last).get("accuracy") if self._last else None

    def validate(self) -> dict[str, float]:
        """A tuned encoder soon grows too sure. Calibration undoes that, at no epoch's cost."""
        logits, rows = self.scorer.logits_of_ids(self.held), self.problem.validation
        held = logits, rows.targets, rows.weights
        return validation_figures(self.problem.objective, *held, calibrated=self.settings.tuned)


def _scorer(problem: Problem, settings: TrainSettings, saved: Any) -> BatchScorer:
    """Return a scorer with a new head."""
    texts, outputs = problem.train.texts, len(problem.labels)
    if settings.tuned:
        from newtoncg.inference.scorers.tuned import TunedPairScorer, TunedScorer  # An extra.

        tuned = TunedPairScorer if problem.paired else TunedScorer
        if saved:
            return tuned(**vars(saved)).with_outputs(outputs)
        return tuned.on(fetch_encoder(settings, texts), outputs)
    if isinstance(saved, GptScorer):
        borrowed = (GptPairScorer if problem.paired else GptScorer)(**vars(saved))
        return borrowed.with_outputs(outputs, settings.dropout)
    kind = NeuralPairScorer if problem.paired else NeuralScorer
    if saved and type(saved) is not kind:
        takes = "single texts. Leave out" if problem.paired else "pairs. Add"
        raise InputError(f"--init-from {settings.init_from} takes {takes} --pair-column.")
    shape = settings.shape(Architecture)
    build = partial(kind.network_type, shape, outputs=outputs, dropout=settings.dropout)
    return kind(*embedded_network(build, settings, texts, saved))
