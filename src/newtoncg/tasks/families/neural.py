"""Fitting a network that maps a text to scores."""

import logging
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import torch

from newtoncg.data.text.batches import pad, shuffled_batches
from newtoncg.data.text.tokens import unknown_share
from newtoncg.data.vectors.embeddings import RANDOM, load_embeddings
from newtoncg.data.vectors.formats import is_vector_file
from newtoncg.errors import InputError
from newtoncg.inference.device import pick_device
from newtoncg.inference.scorers.gpt import GptPairScorer, GptScorer
from newtoncg.inference.scorers.neural import BatchScorer, NeuralScorer
from newtoncg.inference.scorers.pairs import NeuralPairScorer
from newtoncg.models.network import Architecture
from newtoncg.tasks.families.fine_tuning import Start
from newtoncg.tasks.families.minibatch import Tasks, batch_count, fit_task
from newtoncg.tasks.families.posed import Posed
from newtoncg.tasks.families.tuning import fetch_encoder, make_trainable
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.generators import generators_restored
from newtoncg.training.loop import denormals_flushed
from newtoncg.training.problem import Fitted, Problem, judge, weighted_loss

logger = logging.getLogger(__name__)

_MANY_UNKNOWN = 0.2


class ScoringTask:
    """A problem encoded for a network, as the training loop takes it."""

    calibrated = False  # Whether epochs are judged after calibration.

    def __init__(self, problem: Problem, scorer: BatchScorer, settings: TrainSettings) -> None:
        self.problem = problem
        self.scorer = scorer
        self.model = scorer.network
        self.train_ids = scorer.encode(problem.train.texts)
        self.validation_ids = scorer.encode(problem.validation.texts)
        self._lengths = np.array([len(ids) for ids in self.train_ids])
        self._steps = batch_count(len(self.train_ids), settings.batch_size)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return shuffled_batches(self._lengths, self._steps, random)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        device = self.scorer.device
        logits = self.model(*pad([self.train_ids[row] for row in rows], device))
        targets = self.problem.train.targets[rows].to(device)
        self._last = logits.detach(), targets
        if (weights := self.problem.train.weights) is not None:
            weights = weights[rows].to(device)
        return weighted_loss(self.problem.objective, weights)(logits, targets)

    def last_accuracy(self) -> float | None:
        return self.problem.objective.figures(*self._last).get("accuracy")

    def validate(self) -> dict[str, float]:
        logits = self.scorer.logits_of_ids(self.validation_ids)
        objective, rows = self.problem.objective, self.problem.validation
        return judge(objective, logits, rows.targets, rows.weights, calibrated=self.calibrated)


class TuningTask(ScoringTask):
    """A problem for a pretrained encoder. Call `finish` when training is over."""

    calibrated = (
        True  # An encoder soon grows too sure. Calibration undoes that, at no epoch's cost.
    )

    def __init__(self, problem: Problem, settings: TrainSettings, start: Start | None) -> None:
        from newtoncg.inference.scorers.tuned import TunedPairScorer, TunedScorer  # An extra.

        scorer_type = TunedPairScorer if problem.paired else TunedScorer
        outputs = len(problem.labels)
        if start:
            scorer = scorer_type(**vars(start.scorer)).with_outputs(outputs)
        else:
            scorer = scorer_type.on(fetch_encoder(settings, problem.train.texts), outputs)
        _start_output(scorer.network.output, problem, start)
        self.finish = make_trainable(scorer.network.inner, settings)
        scorer.network.to(pick_device(settings.device))
        super().__init__(problem, scorer, settings)


@denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
@generators_restored()
def fit_neural(posed: Posed, checkpoints: Checkpoints) -> Fitted:
    """Train a new network, or fine-tune the one to start from."""
    problem, settings, start = posed.problem, posed.settings, posed.start
    task = prepare_task(problem, settings, start)
    frozen = [w for w in task.model.parameters() if settings.tuned or not w.requires_grad]
    source = "the model in --init-from" if start else "the content of --embeddings"
    ids = torch.from_numpy(np.concatenate(task.train_ids))
    checkpoints.identity[source] = fingerprint(ids, *frozen)
    details = fit_task(task, settings, len(problem.train.texts), checkpoints)
    if isinstance(task, TuningTask):
        task.finish()
    return Fitted(task.scorer, task.scorer.logits_of_ids(task.validation_ids), details)


def networks_for(posed: Posed) -> Tasks:
    """Return a maker of untrained networks for the problem."""
    problem = posed.problem
    sizes = len(problem.train.texts), len(problem.validation.texts)
    build = partial(prepare_task, problem, start=posed.start)
    return Tasks(posed.settings, posed.identity, *sizes, build)


def prepare_task(
    problem: Problem, settings: TrainSettings, start: Start | None = None
) -> ScoringTask:
    """Build the network and encode the texts. One seed gives every optimizer the same start."""
    device = pick_device(settings.device)
    torch.manual_seed(settings.seed)
    if settings.tuned:
        return TuningTask(problem, settings, start)
    if start and isinstance(start.scorer, GptScorer):
        borrowed = (GptPairScorer if problem.paired else GptScorer)(**vars(start.scorer))
        borrowed = borrowed.with_outputs(len(problem.labels), settings.dropout)
        _start_output(borrowed.network.output, problem, start)
        borrowed.network.to(device)
        return ScoringTask(problem, borrowed, settings)
    if start:
        tokenizer, table = start.scorer.tokenizer, start.scorer.table
    else:
        tokenizer, table = load_embeddings(
            settings.embeddings, problem.train.texts, settings.embeddings_encoding
        )
    shape = Architecture(**{f.name: getattr(settings, f.name) for f in fields(Architecture)})
    scorer_type = NeuralPairScorer if problem.paired else NeuralScorer
    if start and type(start.scorer) is not scorer_type:
        takes = "single texts. Leave out" if problem.paired else "pairs. Add"
        raise InputError(f"--init-from {settings.init_from} takes {takes} --pair-column.")
    network = scorer_type.network_type(shape, table, len(problem.labels), settings.dropout)
    _start_output(network.output, problem, start)
    if start:
        network.encoder.load_state_dict(start.scorer.network.encoder.state_dict())
    if settings.train_embeddings or settings.embeddings == RANDOM:
        network.embedding.requires_grad_()
        network.embedding.sparse = settings.optimizer == "newton-cg"

    task = ScoringTask(problem, scorer_type(network.to(device), tokenizer), settings)
    reported = is_vector_file(Path(settings.embeddings).expanduser())  # It gave its coverage.
    if not reported and (share := unknown_share(tokenizer, task.train_ids)) > _MANY_UNKNOWN:
        logger.warning(
            "%.0f%% of the training tokens have no embedding. %s --embeddings for this "
            "language, or learn them from the data by --embeddings random.",
            100 * share,
            "Leave out --init-from and give" if start else "Give",
        )
    return task


def _start_output(output: torch.nn.Linear, problem: Problem, start: Start | None) -> None:
    if problem.first_scores is not None and output.bias is not None:
        output.bias.detach().copy_(problem.first_scores)
    if start:
        start.copy_output(output, problem.labels)
