"""Fitting a neural classifier."""

import logging
import math
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from newtoncg.data.batches import pad, shuffled_batches
from newtoncg.data.embeddings import RANDOM, load_embeddings
from newtoncg.data.tokens import unknown_share
from newtoncg.data.vectors_file import is_vector_file
from newtoncg.errors import InputError
from newtoncg.inference.device import pick_device
from newtoncg.inference.neural import NeuralScorer
from newtoncg.models.network import Architecture, Network
from newtoncg.training import ranks
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.loop import Epoch, best_epoch, denormals_flushed, train_epochs
from newtoncg.training.optimizers import make_optimizer
from newtoncg.training.problem import Fitted, Problem, figures
from newtoncg.training.settings import TrainSettings
from newtoncg.training.start import Start

logger = logging.getLogger(__name__)

_EXAMPLES_A_RUN = 45_000  # About 700 steps at the default batch size.
_EPOCHS = (2, 40)
_MANY_UNKNOWN = 0.2


class ClassifyTask:
    """A problem encoded for a network, as the training loop takes it."""

    def __init__(self, problem: Problem, scorer: NeuralScorer, batch_size: int) -> None:
        rows, processes = len(problem.train.texts), ranks.world_size()
        if min(rows, batch_size) < processes:
            raise InputError(
                f"{processes} processes cannot share batches of {min(rows, batch_size)}. "
                "Start fewer processes, or raise --batch-size."
            )
        self.problem = problem
        self.scorer = scorer
        self.model = scorer.network
        self.train_ids = scorer.encode(problem.train.texts)
        self.validation_ids = scorer.encode(problem.validation.texts)
        self._lengths = np.array([len(ids) for ids in self.train_ids])
        self._steps = min(math.ceil(rows / batch_size), rows // processes)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return shuffled_batches(self._lengths, self._steps, random)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        device = self.scorer.table.device
        logits = self.model(*pad([self.train_ids[row] for row in rows], device))
        targets = self.problem.train.targets[rows].to(device)
        if self.problem.class_weights is None:
            return F.cross_entropy(logits, targets)
        # The stock mean divides by the batch's weights, which would cancel them in a batch of
        # one class. Grouping by length makes such batches common.
        weights = self.problem.class_weights.to(logits)
        return F.cross_entropy(logits, targets, weights, reduction="sum") / len(rows)

    def validate(self) -> dict[str, float]:
        logits = self.scorer.logits_of_ids(self.validation_ids)
        return figures(logits, self.problem.validation.targets, self.problem.class_weights)


@denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
@torch.random.fork_rng(devices=[])
def fit_neural(
    problem: Problem, settings: TrainSettings, checkpoints: Checkpoints, start: Start | None = None
) -> Fitted:
    """Train a new network, or fine-tune `start`."""
    task = prepare_task(problem, settings, start)
    frozen = [weight for weight in task.model.parameters() if not weight.requires_grad]
    source = "the model in --init-from" if start else "the content of --embeddings"
    ids = torch.from_numpy(np.concatenate(task.train_ids))
    checkpoints.identity[source] = fingerprint(ids, *frozen)
    history = train_epochs(
        task,
        make_optimizer(task.model, settings.optimizer, settings.lr),
        settings.epochs or default_epochs(len(problem.train.texts)),
        seed=settings.seed,
        clip=settings.clip,
        checkpoints=checkpoints,
    )
    _check_stability(history, settings)
    details = {
        "cached_fraction": sum(e.cached_steps for e in history) / sum(e.steps for e in history),
        "best_epoch": best_epoch(history),
        "history": [asdict(epoch) for epoch in history if not epoch.diverged],
    }
    return Fitted(task.scorer, task.scorer.logits_of_ids(task.validation_ids), details)


def prepare_task(
    problem: Problem, settings: TrainSettings, start: Start | None = None
) -> ClassifyTask:
    """Build the network and encode the texts. One seed gives every optimizer the same start."""
    device = pick_device(settings.device)
    torch.manual_seed(settings.seed)
    if start:
        tokenizer, table = start.scorer.tokenizer, start.scorer.table
    else:
        tokenizer, table = load_embeddings(
            settings.embeddings, problem.train.texts, settings.embeddings_encoding
        )
    shape = Architecture(**{f.name: getattr(settings, f.name) for f in fields(Architecture)})
    network = Network(shape, table, len(problem.labels), settings.dropout)
    if start:
        start.copy_into(network, problem.labels)
    if settings.train_embeddings or settings.embeddings == RANDOM:
        network.embedding.requires_grad_()
        network.embedding.sparse = settings.optimizer == "newton-cg"

    task = ClassifyTask(problem, NeuralScorer(network.to(device), tokenizer), settings.batch_size)
    reported = is_vector_file(Path(settings.embeddings).expanduser())  # It gave its coverage.
    if not reported and (share := unknown_share(tokenizer, task.train_ids)) > _MANY_UNKNOWN:
        logger.warning(
            "%.0f%% of the training tokens have no embedding. %s --embeddings for this "
            "language, or learn them from the data by --embeddings random.",
            100 * share,
            "Leave out --init-from and give" if start else "Give",
        )
    return task


def default_epochs(rows: int) -> int:
    """Give small files more epochs, so that they get enough steps."""
    fewest, most = _EPOCHS
    return min(max(round(_EXAMPLES_A_RUN / rows), fewest), most)


def _check_stability(history: list[Epoch], settings: TrainSettings) -> None:
    if skipped := sum(epoch.skipped_steps for epoch in history):
        logger.warning("%d steps met NaN or infinity and were skipped.", skipped)
    if history[-1].diverged:
        message = f"--optimizer {settings.optimizer} diverged in epoch {len(history)}"
        if len(history) == 1:
            raise InputError(f"{message}. Lower --lr.")
        logger.warning("%s, so an earlier one is kept. A lower --lr may do better.", message)
