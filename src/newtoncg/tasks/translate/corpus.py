"""From files of pairs to a corpus: the sample, the split, the vocabulary and the token ids."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.corpora.split import hold_out, plain, sample
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.text import subwords
from newtoncg.errors import InputError
from newtoncg.models.translation.network import EncoderDecoder
from newtoncg.tasks.families.fine_tuning import load_start, with_shape
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.checkpoint import fingerprint

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """Pairs to train or to validate on, as texts and as ids."""

    sources: list[str]
    targets: list[str]
    source_ids: list[np.ndarray]
    target_ids: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.sources)

    def lengths(self) -> np.ndarray:
        """Return the tokens in each source and in each target, as (2, pairs)."""
        return np.array([list(map(len, ids)) for ids in (self.source_ids, self.target_ids)])


@dataclass(frozen=True)
class Corpus:
    """A translation problem, ready to fit.

    `validation` is never empty: when the data is too small to spare a pair, it is `train` itself.
    `skipped` counts the pairs that were empty, broken or too long. `start` is the network to
    fine-tune.
    """

    settings: TrainSettings
    tokenizer: Tokenizer
    train: Part
    validation: Part
    skipped: int
    columns: ColumnNames
    start: EncoderDecoder | None

    @property
    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with the first."""
        identity = self.settings.identity()
        for name, part in ("training", self.train), ("validation", self.validation):
            identity[f"the {name} data"] = fingerprint(part.sources, part.targets)
        if self.start:
            identity["the model in --init-from"] = fingerprint(*self.start.state_dict().values())
        return identity


def read_corpus(
    source: str | Path,
    settings: TrainSettings,
    options: ReadOptions = NO_OPTIONS,
    target: Path | None = None,
) -> Corpus:
    """Read and split the data, and learn a vocabulary from the training part alone."""
    start = None
    if settings.init_from:
        start = load_start(settings.init_from, settings.task)
        if "vocabulary" in settings.chosen():
            logger.warning("--vocabulary has no effect with --init-from, which brings its own.")
        settings = with_shape(settings, asdict(start.network.shape))
    settings.warn_of_unused()
    pairs = read_pairs(source, options, target)
    kept, held = _split(pairs, settings, options)
    texts = kept.sources + kept.targets
    tokenizer = start.tokenizer if start else subwords.train_subwords(texts, settings.vocabulary)
    train, validation = (_encode(side, tokenizer, settings.max_length) for side in (kept, held))
    too_long = len(kept) + len(held) - len(train) - len(validation)
    _report_lengths(kept.name, len(train), too_long, settings.max_length)
    if not validation:
        logger.warning("No pair is left to validate on.")
    skipped = len(pairs.skipped) + len(held.skipped) + too_long
    network = start.network if start else None
    return Corpus(settings, tokenizer, train, validation or train, skipped, pairs.columns, network)


def _split(pairs: Pairs, settings: TrainSettings, options: ReadOptions) -> tuple[Pairs, Pairs]:
    """Return the pairs to train on and those to validate on."""
    options = replace(options, trained_on=pairs.columns)
    pairs = pairs.select(sample(len(pairs), settings.limit, settings.seed))
    if not isinstance(settings.validation, Path):
        held = hold_out(pairs.sources, [""] * len(pairs), settings.validation, settings.seed)
        kept = [row for row in range(len(pairs)) if row not in held]
        return pairs.select(kept), pairs.select(sorted(held))
    given = read_pairs(
        settings.validation, options, settings.validation_target, "--validation-target"
    )
    trained = set(map(plain, pairs.sources))
    if shared := sum(plain(source) in trained for source in given.sources):
        logger.warning("%s: %d of its sources are also training sources.", given.name, shared)
    return pairs, given


def _encode(pairs: Pairs, tokenizer: Tokenizer, max_length: int) -> Part:
    """Leave out pairs with a side that is too long: cut short, it would match the other no more."""
    texts = pairs.sources, pairs.targets
    sources, targets = (subwords.encode_whole(tokenizer, side, max_length) for side in texts)
    part = Part([], [], [], [])
    for row, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if source is not None and target is not None:
            part.sources.append(pairs.sources[row])
            part.targets.append(pairs.targets[row])
            part.source_ids.append(source)
            part.target_ids.append(target)
    return part


def _report_lengths(name: str, kept: int, too_long: int, max_length: int) -> None:
    limit = f"a side of more than {max_length} tokens"
    if not kept:
        raise InputError(f"{name}: every pair has {limit}. Give sentences, or raise --max-length.")
    if too_long:
        logger.warning("Skipped %d pairs with %s (see --max-length).", too_long, limit)
