"""What the networks of all tasks share as they are built and trained."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

from newtoncg.data.text.batches import shuffled_batches
from newtoncg.data.vectors.coverage import warn_if_foreign
from newtoncg.data.vectors.embeddings import RANDOM, load_embeddings
from newtoncg.errors import InputError
from newtoncg.inference.device import pick_device
from newtoncg.inference.likelihood import PADDING
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training import ranks
from newtoncg.training.adapters import add_adapters

_EPOCHS = (2, 40)
_TUNING_EPOCHS, _TUNING_EXAMPLES = (2, 20), 15_000  # An encoder has less to learn.
LENT_ENCODER = ContextVar[Any]("encoder", default=None)  # Fetched once, for several runs.


class Learner(ABC):
    """A network and its training `rows` of ids, as the loop takes them. `finish` it afterwards."""

    def __init__(self, model: Any, rows: Sequence[np.ndarray], settings: TrainSettings) -> None:
        self.rows, self.settings, self.device = rows, settings, pick_device(settings.device)
        self.finish: Callable[[], object] = lambda: None
        if settings.tuned and settings.tune == "lora":
            self.finish = add_adapters(model.inner)
        elif settings.tuned and model.inner.get_output_embeddings() is None:
            model.inner.get_input_embeddings().sparse = settings.optimizer == "newton-cg"
        self.model, self.lengths = model.to(self.device), np.array(list(map(len, rows)))
        self._last: tuple[Tensor, Tensor] | None = None

    @abstractmethod
    def loss(self, rows: np.ndarray) -> Tensor: ...

    @abstractmethod
    def validate(self) -> dict[str, float]: ...

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        steps = batch_count(len(self.rows), self.settings.batch_size)
        return shuffled_batches(self.lengths, steps, random)

    def token_loss(self, logits: Tensor, wanted: Tensor) -> Tensor:
        """Return the mean over the tokens that are not `PADDING`."""
        self._last = logits.detach(), wanted
        return F.cross_entropy(logits, wanted, label_smoothing=self.settings.label_smoothing)

    def last_accuracy(self) -> float | None:
        if self._last is None:
            return None
        logits, wanted = self._last
        return (logits.max(1).indices == wanted)[wanted != PADDING].float().mean().item()


def epoch_count(settings: TrainSettings, rows: int) -> int:
    """Unless the settings say, give small files more epochs, so that they get enough steps."""
    fewest, most = _TUNING_EPOCHS if settings.tuned else _EPOCHS
    examples = _TUNING_EXAMPLES if settings.tuned else settings.spec.examples_a_run
    return settings.epochs or min(max(round(examples / rows), fewest), most)


def batch_count(rows: int, batch_size: int) -> int:
    """Return the steps in an epoch, such that every process gets a row in each."""
    processes = ranks.world_size()
    if min(rows, batch_size) < processes:
        raise InputError(
            f"{processes} processes cannot share batches of {min(rows, batch_size)}. "
            "Start fewer processes, or raise --batch-size."
        )
    return min(math.ceil(rows / batch_size), rows // processes)


def embedded_network(
    build: Callable[[Tensor], Any], settings: TrainSettings, texts: Sequence[str], saved: Any
) -> tuple[Any, Tokenizer]:
    """Build a network on `--embeddings`, or with all but the head of a `saved` scorer."""
    if saved:
        tokenizer, vectors = saved.tokenizer, saved.network.embedding.weight.detach().clone()
    else:
        source, encoding = settings.embeddings, settings.embeddings_encoding
        tokenizer, vectors = load_embeddings(source, texts, encoding)
    network = build(vectors)
    if saved:
        network.encoder.load_state_dict(saved.network.encoder.state_dict())
    if settings.train_embeddings or settings.embeddings == RANDOM:
        network.embedding.requires_grad_()
        network.embedding.sparse = settings.optimizer == "newton-cg"
    return network, tokenizer


def fetch_encoder(settings: TrainSettings, texts: Sequence[str], pooled: bool = False) -> Any:
    """Load the encoder that is to read these texts. One that is tuned stays on the CPU."""
    from newtoncg.inference.scorers.encoder import Encoder  # It needs an extra.

    if lent := LENT_ENCODER.get():
        return lent
    device = torch.device("cpu") if settings.tuned else pick_device(settings.device)
    encoder = Encoder.fetch(settings.embeddings, settings.max_length, device, pooled)
    warn_if_foreign(encoder.tokenizer, texts, encoder.name)
    return encoder


def copy_rows(
    saved: nn.Linear, known: Sequence[str], head: nn.Linear, labels: Sequence[str]
) -> None:
    """Give a head the saved one's row for every label that both have."""
    rows = {label: row for row, label in enumerate(known)}
    shared = [row for row, label in enumerate(labels) if label in rows]
    for name, weight in saved.state_dict().items():
        head.state_dict()[name][shared] = weight[[rows[labels[row]] for row in shared]]
