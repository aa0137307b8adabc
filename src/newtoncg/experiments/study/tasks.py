"""The study's data and models, as the training loop takes them."""

from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F

from newtoncg.data.options import ReadOptions
from newtoncg.data.text.tokens import encode
from newtoncg.experiments.records import Run
from newtoncg.experiments.study.inputs import read_reviews, read_table
from newtoncg.experiments.study.models import Attention, Recurrent
from newtoncg.experiments.study.settings import SCALES, StudySettings
from newtoncg.inference.device import pick_device
from newtoncg.tasks.classify.objective import figures
from newtoncg.training.checkpoint import fingerprint

_MODELS = {"rnn": Recurrent, "attention": Attention}
_PADDING = -1
_SCORED = 128  # Reviews validated at once.


class Reviews:
    """All that any run reads, encoded once. The first rows validate and the next ones train."""

    def __init__(self, settings: StudySettings, options: ReadOptions) -> None:
        self.scale = scale = SCALES[settings.scale]
        device = pick_device(settings.device)
        sizes = list(chain(*scale.sizes.values()))
        most, longest = max(size.reviews for size in sizes), max(size.tokens for size in sizes)
        reviews = read_reviews(settings, options, scale.validation + most)
        tokenizer, table, source = read_table(settings, reviews.texts, scale.dimensions)
        ids = np.full((len(reviews.texts), longest), _PADDING, np.int32)
        for row, tokens in zip(ids, encode(tokenizer, reviews.texts, longest), strict=True):
            row[: len(tokens)] = tokens
        self.ids = torch.from_numpy(ids).to(device)
        self.targets, self.table = reviews.targets.to(device), table.to(device)
        self.identity = {
            "--scale": settings.scale,
            "--seed": settings.seed,
            "--data": fingerprint(reviews.texts, reviews.targets),
            "--embeddings": source,
        }


class StudyTask:
    """A new model for a run. As in the study, batches are random and padded to one length."""

    def __init__(self, reviews: Reviews, run: Run) -> None:
        torch.manual_seed(run.seed)
        build = _MODELS[run.problem["model"]]
        self.model = build(reviews.table, reviews.scale.width).to(reviews.table.device)
        self._ids, self._targets = reviews.ids[:, : run.problem["tokens"]], reviews.targets
        self._validation = np.arange(reviews.scale.validation)
        self._training = reviews.scale.validation + np.arange(run.problem["reviews"])
        self._batch_size = run.batch_size

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return _in_batches(random.permutation(self._training), self._batch_size)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        logits, targets = self._logits(rows), self._targets[rows]
        self._last = logits.detach(), targets
        return F.cross_entropy(logits, targets)

    def last_accuracy(self) -> float:
        return figures(*self._last)["accuracy"]

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        self.model.eval()
        logits = [self._logits(rows) for rows in _in_batches(self._validation, _SCORED)]
        return figures(torch.cat(logits), self._targets[self._validation])

    def _logits(self, rows: np.ndarray) -> torch.Tensor:
        ids = self._ids[rows].long()
        return self.model(ids.clamp(min=0), ids != _PADDING)


def _in_batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))
