"""Training a language model, from running text to its scores on the validation text."""

import logging
import math
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Tokenizer

from newtoncg.data.corpora.documents import read_documents
from newtoncg.data.corpora.split import PassageSplit
from newtoncg.data.options import ColumnNames
from newtoncg.data.text.subwords import END, train_subwords
from newtoncg.data.text.token_file import temporary_place, write_tokens
from newtoncg.errors import InputError, naming
from newtoncg.models.architectures import HEADS
from newtoncg.models.gpt import GPT, Shape
from newtoncg.tasks.families.minibatch import Learner, batch_count
from newtoncg.tasks.families.run import Run, Trained
from newtoncg.tasks.language_model.decoding import score
from newtoncg.tasks.language_model.writer import Writer
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training import ranks
from newtoncg.training.checkpoint import Checkpoints, fingerprint

logger = logging.getLogger(__name__)

_DEFAULT = "distilbert/distilgpt2"
_USES_OF_A_SUBWORD = 100  # With fewer, its embedding is hardly learnt.
_BYTES_FOR_SUBWORDS = 10_000_000
_STEPS_AN_EPOCH, _SMALLEST_BATCH = 50, 4  # A short text gets smaller batches, for enough steps.

# The tokens that a run aims at, and the most epochs before a text is learnt by heart.
_NEW_RUN = 2_400_000, 6
_CONTINUED_RUN = 100_000, 2


class LanguageModelRun(Run):
    """A row is a window of tokens. `start` is a saved model, or the pretrained one."""

    def __init__(self, data: Data, settings: TrainSettings) -> None:
        super().__init__(settings)
        file = settings.validation_file
        with naming(temporary_place()):
            documents = read_documents(data.source, data.options, *data.more)
            given = read_documents(file, data.options) if file else None
        if settings.model == "pretrained" and not self.start:
            from newtoncg.tasks.language_model.pretrained import load_causal  # It needs an extra.

            source = settings.embeddings if "embeddings" in settings.chosen() else _DEFAULT
            self.start = Writer(*load_causal(source, settings.max_length))
            tune, window = settings.tune if settings.tuned else "all", self.start.window
            self.settings = replace(settings, embeddings=source, tune=tune, max_length=window)
        elif not self.start and settings.width % (2 * HEADS):
            raise InputError(f"--width must be a multiple of {2 * HEADS}, not {settings.width}.")
        share = 0 if isinstance(settings.validation, Path) else settings.validation
        split = PassageSplit(documents, settings.limit, share, settings.seed)
        self.warn_of_split(bool(given or split.held), split.count_shared(given) if given else 0)
        self.tokenizer = self.start.tokenizer if self.start else _subwords(split, settings)
        self.end = self.start.end if self.start else END
        write = partial(write_tokens, tokenizer=self.tokenizer, end=self.end)
        self.training = self.validation = write(split.side(held=False))
        if not self.training.tokens:
            raise InputError(f"{documents.name}: the model's tokenizer finds no token in it.")
        if given or split.held:
            self.validation = write(given.passages() if given else split.side(held=True))
        self.columns = ColumnNames(tuple(n for n in data.options.text_column if not n.isdigit()))
        self.window = min(self.settings.max_length, self.training.tokens)
        self.train_rows = math.ceil(self.training.tokens / self.window)
        self.validation_rows = math.ceil(self.validation.tokens / self.window)
        for name, side in ("training", self.training), ("validation", self.validation):
            self.identity[f"the {name} data"] = fingerprint(side.checksum)
        if self.start:
            self.identity["the model to start from"] = fingerprint(*self.start.network.parameters())

    @property
    def epochs(self) -> int:
        tokens, most = _CONTINUED_RUN if self.start else _NEW_RUN
        return self.settings.epochs or min(max(round(tokens / self.training.tokens), 1), most)

    def learner(self, settings: TrainSettings) -> "NextTokenLearner":
        """A new output starts at the tokens' frequencies."""
        if settings.tuned:
            return NextTokenLearner(deepcopy(self.start.network), self, settings)
        shape = settings.shape(Shape)
        shape = shape if self.start else replace(shape, max_length=self.window)
        network = GPT(shape, len(self.training.counts), settings.dropout)
        network.bias.detach().copy_(torch.from_numpy(self.training.counts).log1p())
        if self.start:
            network.load_state_dict(self.start.network.state_dict())
        return NextTokenLearner(network, self, settings)

    def train(self, checkpoints: Checkpoints) -> Trained:
        task, validated = self.make(), self.validation is not self.training
        subwords = self.tokenizer.get_vocab_size()
        details: dict[str, Any] = {"train_tokens": self.training.tokens, "subwords": subwords}
        if self.start and validated:
            before = details["validation_before"] = task.validate()
            logger.info("Before training: %(bits_per_byte).3f bits a byte, loss %(loss).4f", before)
        details |= self.fit_network(task, checkpoints)
        window = self.start.window if self.start else self.window
        writer = Writer(task.model.eval(), self.tokenizer, self.end, window, self.columns)
        validation = score(task.model, self.validation, window) if validated else None
        return Trained(writer, {"validation": validation, **details})


class NextTokenLearner(Learner):
    """A row's number is where its window starts."""

    def __init__(self, network: Any, run: LanguageModelRun, settings: TrainSettings) -> None:
        super().__init__(network, [], settings)
        self._train, self._held = run.training, run.validation
        self._window, self._count, size = run.window, run.train_rows, settings.batch_size
        if "batch_size" not in settings.chosen():
            size = min(
                size, max(self._count // _STEPS_AN_EPOCH, _SMALLEST_BATCH, ranks.world_size())
            )
        self._steps = batch_count(self._count, size)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        """The windows shift in each epoch, so that a token is met with other contexts."""
        starts = random.permutation(self._count) * self._window + random.integers(self._window)
        return np.array_split(starts, self._steps)

    def loss(self, rows: np.ndarray) -> torch.Tensor:
        ids = torch.from_numpy(self._train.windows(rows, self._window + 1)).to(self.device)
        logits, wanted = self.model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten()
        return F.cross_entropy(logits, wanted, label_smoothing=self.settings.label_smoothing)

    def validate(self) -> dict[str, float]:
        scores = score(self.model, self._held, self._window)
        return {name: scores[name] for name in ("loss", "bits_per_byte")}


def _subwords(split: PassageSplit, settings: TrainSettings) -> Tokenizer:
    """Learn them from the training text alone."""
    step = math.ceil(split.size / _BYTES_FOR_SUBWORDS)
    texts = [passage.text for passage in islice(split.side(held=False), 0, None, step)]
    tokenizer = train_subwords(texts, settings.vocabulary, max(_USES_OF_A_SUBWORD // step, 2))
    tokenizer.normalizer = None  # A passage goes on from the last, so it gets no space before it.
    return tokenizer
