"""What training means for every task: the model to start from, the split, and the report."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import torch

from newtoncg.data.corpora.split import among, apart_from, hold_out, sample
from newtoncg.data.text.pairing import is_pair
from newtoncg.errors import InputError
from newtoncg.inference.cuts import cuts_summed
from newtoncg.tasks import registry
from newtoncg.tasks.families.minibatch import Learner, epoch_count
from newtoncg.tasks.options import flag
from newtoncg.tasks.saved import load
from newtoncg.tasks.settings import TrainSettings, task_defaults
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import Checkpoints, fingerprint
from newtoncg.training.generators import generators_restored
from newtoncg.training.interrupts import seconds_left
from newtoncg.training.loop import best_epoch, denormals_flushed, train_epochs
from newtoncg.training.optimizers import make_optimizer
from newtoncg.training.timed import train_in_time

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    """A model, and JSON values that tell how it was made and how well it validates."""

    model: Any
    report: dict[str, Any]


def prepare(data: Data, settings: TrainSettings) -> "Run":
    """Read and split the data, before any process waits for another."""
    return resolve_name(settings.spec.trainer)(data, settings)


class Run(ABC):
    """Data that is ready to train on, once by `fit` or many times by `make`.

    Attributes:
        start: The model in `--init-from`, whose shape the `settings` have.
        identity: What a resumed run must share with the first. A task adds its data.
        validation_rows: Where no row can be spared, the training rows stand in for them.
    """

    train_rows: int
    validation_rows: int

    def __init__(self, settings: TrainSettings) -> None:
        self.start: Any = None
        if settings.init_from:
            self.start = self.starting_point(load(settings.init_from, device="cpu"))
            settings = _adopt(settings, self.start)
        settings.warn_of_unused()
        self.settings, self.identity = settings, settings.identity()

    def starting_point(self, saved: Any) -> Any:
        """Return what to start from, given a saved model of any task."""
        return saved

    @abstractmethod
    def learner(self, settings: TrainSettings) -> Learner:
        """Build a network and encode the rows for it."""

    @abstractmethod
    def train(self, checkpoints: Checkpoints) -> Trained:
        """Return the model, with `validation` and any more details for the report."""

    @property
    def epochs(self) -> int:
        return epoch_count(self.settings, self.train_rows)

    @cuts_summed()
    def make(self, **changes: Any) -> Any:
        """Return a new `learner`, under changed settings. A seed always gives the same weights."""
        settings = replace(self.settings, **changes)
        torch.manual_seed(settings.seed)
        return self.learner(settings)

    @denormals_flushed()  # From the start, so that PyTorch's threads inherit it when they are made.
    def fit(self, checkpoints: Checkpoints) -> Trained:
        """Train, going on from the checkpoint if there is one."""
        started, settings = time.perf_counter(), self.settings
        checkpoints.identity |= self.identity
        logger.info("Training %s on %d rows.", settings.model, self.train_rows)
        with nullcontext() if settings.convex else generators_restored(), cuts_summed() as cuts:
            model, details = self.train(checkpoints)
        report = {
            "model": settings.model,
            "optimizer": settings.optimizer,
            "train_rows": self.train_rows,
            "cut_texts": cuts.total(),
            "train_seconds": time.perf_counter() - started,
            "cached_fraction": 0.0,
        }
        return Trained(model, report | details | {"settings": settings.in_effect()})

    def split(
        self, texts: Sequence[str], labels: Sequence[Any], given: Sequence[str], neighbours: int = 1
    ) -> tuple[list[int], list[int], list[int]]:
        """Return the rows to train on, those held out, and the pairs that have a text of each.

        None are held out if texts to validate on are `given`.
        """
        settings, held = self.settings, set[int]()
        rows = sample(len(texts), settings.limit, settings.seed)
        if not isinstance(share := settings.validation, Path):
            sampled = [texts[row] for row in rows], [labels[row] for row in rows]
            held = {rows[n] for n in hold_out(*sampled, share, settings.seed, neighbours)}
        train = apart_from(texts, [row for row in rows if row not in held], held)
        if bridges := sorted({*rows} - {*train} - held):
            logger.info("Set aside %d pairs that share a text with validation pairs.", len(bridges))
        others = given or [texts[row] for row in held]
        doubtful = train if given or is_pair(texts[0]) else []
        self.warn_of_split(bool(others), sum(among(others, [texts[row] for row in doubtful])))
        self.train_rows, self.validation_rows = len(train), len(others or train)
        return train, sorted(held), bridges

    def warn_of_split(self, validated: bool, shared: int) -> None:
        if not validated:
            logger.warning("There are too few different texts, so no row is left to validate on.")
        elif shared:
            place = self.settings.validation_file or "Most pairs share a few texts. Validation"
            logger.warning("%s: %d of its texts are also training texts.", place, shared)

    def fit_network(self, task: Learner, checkpoints: Checkpoints) -> dict[str, Any]:
        """Train a learner, and return JSON values that tell how it went."""
        settings = self.settings
        frozen = (w for w in task.model.parameters() if settings.tuned or not w.requires_grad)
        source = "the model in --init-from" if settings.init_from else "the content of --embeddings"
        checkpoints.identity.setdefault(source, fingerprint(*task.rows, *frozen))
        optimizer = make_optimizer(task.model, settings.optimizer, settings.lr)
        unhurried = partial(train_epochs, clip=settings.clip, checkpoints=checkpoints)
        train: Any = train_in_time if seconds_left() < math.inf else unhurried
        history = train(task, optimizer, self.epochs, seed=settings.seed)
        task.finish()
        if skipped := sum(epoch.skipped_steps for epoch in history):
            logger.warning("%d steps met NaN or infinity and were skipped.", skipped)
        if history[-1].diverged:
            message = f"--optimizer {settings.optimizer} diverged in epoch {len(history)}"
            if len(history) == 1:
                raise InputError(f"{message}. Lower --lr.")
            logger.warning("%s, so an earlier one is kept. A lower --lr may do better.", message)
        if (best := best_epoch(history)) < len(history):
            logger.info("Keeping epoch %d, which had the lowest validation loss.", best)
        return {
            "cached_fraction": sum(e.cached_steps for e in history) / sum(e.steps for e in history),
            "best_epoch": best,
            "history": [asdict(epoch) for epoch in history if not epoch.diverged],
        }


def _adopt(settings: TrainSettings, saved: Any) -> TrainSettings:
    """Return the settings with the `shape` of a saved model or its scorer, and refuse any other.

    A pretrained network goes on learning in full, unless `--tune` says lora.
    """
    scorer, what = getattr(saved, "scorer", saved), f"--init-from {settings.init_from}"
    if not (shape := getattr(scorer, "shape", None)):
        other = {"blend": "a blended", "onnx": "an ONNX"}.get(scorer.kind.split("-")[0])
        kind = other or f"a linear {scorer.kind}"
        raise InputError(
            f"{what}: only neural models can be fine-tuned, and this is {kind} model. "
            "Train on the old and the new data together."
        )
    if (task := getattr(saved, "task", settings.task)) != settings.task:
        noun = registry.find(task).model_noun
        raise InputError(
            f"{what} is a {noun}, which cannot learn to {settings.task}. Add --task {task}."
        )
    for name in settings.chosen():
        if name in ("embeddings", "vocabulary"):
            logger.warning("%s has no effect with --init-from, which brings its own.", flag(name))
        elif shape.get(name, asked := getattr(settings, name)) != asked:
            raise InputError(
                f"{flag(name)} {asked} does not fit the model in {settings.init_from}, which has "
                f"{flag(name)} {shape[name]}. Leave it out."
            )
    logger.info("Fine-tuning --model %(model)s with --max-length %(max_length)d.", shape)
    usual = task_defaults(settings.task, shape["model"])
    unchosen = {name: usual[name] for name in usual.keys() - settings.chosen()}
    settings = replace(settings, **unchosen | {"embeddings": usual["embeddings"]} | shape)
    frozen = settings.model == "pretrained" and not settings.tuned
    return replace(settings, tune="all") if frozen else settings
