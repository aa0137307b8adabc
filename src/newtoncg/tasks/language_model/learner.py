"""A corpus and a causal network, as the training loop takes them."""

from copy import deepcopy

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from newtoncg.inference.device import pick_device
from newtoncg.models.gpt import GPT, Shape
from newtoncg.tasks.families.minibatch import batch_count
from newtoncg.tasks.language_model.corpus import Corpus
from newtoncg.tasks.language_model.scoring import score
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training import ranks
from newtoncg.training.adapters import add_adapters

_STEPS_AN_EPOCH, _SMALLEST_BATCH = 50, 4  # A short text gets smaller batches, for enough steps.


class NextTokenTask:
    """A network and what it should learn. A row's number is where its window starts."""

    def __init__(self, corpus: Corpus, settings: TrainSettings) -> None:
        self.train, self.validation = corpus.train, corpus.validation
        self.window, self.rows = corpus.window, corpus.rows
        self.device = pick_device(settings.device)
        self.model = _new_network(corpus, settings)
        adapted = settings.tuned and settings.tune == "lora"
        self.finish = add_adapters(self.model.inner) if adapted else lambda: None
        self.model.to(self.device)
        self.label_smoothing = settings.label_smoothing
        size = settings.batch_size
        if "batch_size" not in settings.chosen():
            size = min(size, max(self.rows // _STEPS_AN_EPOCH, _SMALLEST_BATCH, ranks.world_size()))
        self._steps = batch_count(self.rows, size)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        """The windows shift in each epoch, so that a token is met with other contexts."""
        starts = random.permutation(self.rows) * self.window + random.integers(self.window)
        return np.array_split(starts, self._steps)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        ids = torch.from_numpy(self.train.windows(rows, self.window + 1)).to(self.device)
        logits, wanted = self.model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten()
        return F.cross_entropy(logits, wanted, label_smoothing=self.label_smoothing)

    def validate(self) -> dict[str, float]:
        scores = score(self.model, self.validation, self.window)
        return {"loss": scores.loss, "bits_per_byte": scores.bits_per_byte}


def _new_network(corpus: Corpus, settings: TrainSettings) -> nn.Module:
    """One seed gives every optimizer the same start. A new output starts at the frequencies."""
    start = corpus.start.network if corpus.start else None
    torch.manual_seed(settings.seed)
    if start and not isinstance(start, GPT):
        return deepcopy(start)
    shape = Shape(width=settings.width, layers=settings.layers, max_length=corpus.window)
    network = GPT(start.shape if start else shape, len(corpus.train.counts), settings.dropout)
    if start:
        network.load_state_dict(start.state_dict())
    else:
        network.bias.detach().copy_(torch.from_numpy(corpus.train.counts).log1p())
    return network
