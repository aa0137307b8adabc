"""From text to a corpus: the split, the vocabulary, the tokens, and how long to train on them."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from newtoncg.data.corpora.split import sample
from newtoncg.data.options import ColumnNames
from newtoncg.data.text.documents import PASSAGE, Documents, Passage, read_documents
from newtoncg.data.text.subwords import END, train_subwords
from newtoncg.data.text.token_file import TokenFile, write_tokens
from newtoncg.errors import InputError
from newtoncg.models.architectures import HEADS
from newtoncg.models.gpt import GPT
from newtoncg.tasks.families.fine_tuning import load_start, with_shape
from newtoncg.tasks.language_model.writer import Writer
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.checkpoint import fingerprint

logger = logging.getLogger(__name__)

_USES_OF_A_SUBWORD = 100  # With fewer, its row of the table is hardly learnt.
_BYTES_FOR_SUBWORDS = 10_000_000
_FEWEST_PASSAGES, _SHORTEST_PASSAGE = 200, 32
_MOST_HELD = 500  # passages, which is about a megabyte

# The tokens that a run aims at, and the most epochs before a text is learnt by heart.
_NEW_RUN = 2_400_000, 6
_CONTINUED_RUN = 100_000, 2


@dataclass(frozen=True)
class Corpus:
    """Text that is ready to learn from. `start` is the model to go on training.

    When the text is too short to spare a passage, `validation` is `train` itself.
    """

    settings: TrainSettings
    tokenizer: Tokenizer
    end: int
    train: TokenFile
    validation: TokenFile
    columns: ColumnNames
    start: Writer | None

    @property
    def window(self) -> int:
        return min(self.start.window if self.start else self.settings.max_length, self.train.tokens)

    @property
    def rows(self) -> int:
        """The windows in an epoch."""
        return math.ceil(self.train.tokens / self.window)

    @property
    def plan(self) -> TrainSettings:
        """The settings, with their epochs filled in."""
        tokens, most = _CONTINUED_RUN if self.start else _NEW_RUN
        epochs = min(max(round(tokens / self.train.tokens), 1), most)
        return replace(self.settings, epochs=self.settings.epochs or epochs)

    @property
    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with the first."""
        identity = self.settings.identity()
        for name, part in ("training", self.train), ("validation", self.validation):
            identity[f"the {name} data"] = fingerprint(part.checksum)
        if self.start:
            identity["the model to start from"] = fingerprint(*self.start.network.parameters())
        return identity


def read_corpus(data: Data, settings: TrainSettings) -> Corpus:
    """Read and split the text, and learn subwords from the training part alone."""
    documents, given = read_documents(data.source, data.options, *data.more), None
    if isinstance(settings.validation, Path):
        given = read_documents(settings.validation, data.options)
    settings, start = _starting_point(settings)
    split = _Split(documents, settings)
    tokenizer, end = (start.tokenizer, start.end) if start else (_subwords(split, settings), END)
    train = validation = write_tokens(split.kept(), tokenizer, end)
    if not train.tokens:
        raise InputError(f"{documents.name}: the model's tokenizer finds no token in it.")
    if given or split.held:
        validation = write_tokens(given.passages() if given else split.spared(), tokenizer, end)
    else:
        logger.warning("The text is too short to validate on a part of it.")
    columns = ColumnNames(tuple(name for name in data.options.text_column if not name.isdigit()))
    return Corpus(settings, tokenizer, end, train, validation, columns, start)


class _Split:
    """Spares passages at even distances, so that both sides have every part of the text."""

    def __init__(self, documents: Documents, settings: TrainSettings) -> None:
        self.documents = documents
        self.length = min(max(documents.size // _FEWEST_PASSAGES, _SHORTEST_PASSAGE), PASSAGE)
        self.total = sum(1 for _ in documents.passages(self.length))
        used = sample(self.total, settings.limit, settings.seed)
        self.used = used if isinstance(used, range) else set(used)
        share = 0 if isinstance(settings.validation, Path) else settings.validation
        count = min(math.ceil(share * len(used)), len(used) - 1, _MOST_HELD)
        self.held = _spread(used, count, settings.seed)

    def kept(self) -> Iterator[Passage]:
        return (p for number, p in self._numbered() if number not in self.held)

    def spared(self) -> Iterator[Passage]:
        return (p for number, p in self._numbered() if number in self.held)

    def _numbered(self) -> Iterator[tuple[int, Passage]]:
        passages = enumerate(self.documents.passages(self.length))
        return ((number, passage) for number, passage in passages if number in self.used)


def _spread(numbers: Sequence[int], count: int, seed: int) -> set[int]:
    (first,) = sample(len(numbers), 1, seed)
    return {numbers[(first + i * len(numbers) // count) % len(numbers)] for i in range(count)}


def _subwords(split: _Split, settings: TrainSettings) -> Tokenizer:
    share = len(split.used) / split.total
    step = math.ceil(share * split.documents.size / _BYTES_FOR_SUBWORDS)
    texts = [passage.text for passage in islice(split.kept(), 0, None, step)]
    tokenizer = train_subwords(texts, settings.vocabulary, max(_USES_OF_A_SUBWORD // step, 2))
    tokenizer.normalizer = None  # A passage goes on from the last, so it gets no space before it.
    return tokenizer


def _starting_point(settings: TrainSettings) -> tuple[TrainSettings, Writer | None]:
    """Return the settings as the model to start from shapes them, and that model."""
    start = None
    if settings.init_from:
        start = load_start(settings.init_from, settings.task)
        for name in sorted({"vocabulary", "embeddings"}.intersection(settings.chosen())):
            logger.warning("--%s has no effect with --init-from, which brings its own.", name)
        own = isinstance(start.network, GPT)
        shape = asdict(start.network.shape) if own else {"max_length": start.window}
        settings = with_shape(settings, {"model": "gpt" if own else "pretrained", **shape})
    elif settings.model == "pretrained":
        from newtoncg.tasks.language_model.pretrained import load_causal

        source = settings.embeddings if "embeddings" in settings.chosen() else None
        start = Writer(*load_causal(source, settings.max_length))
    elif settings.width % (2 * HEADS):
        raise InputError(f"--width must be a multiple of {2 * HEADS}, not {settings.width}.")
    settings.warn_of_unused()
    return settings, start
