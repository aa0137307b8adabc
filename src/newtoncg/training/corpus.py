"""From files of pairs to a corpus: the sample, the split, the vocabulary and the token ids."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from newtoncg.data import subwords
from newtoncg.data.options import NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.pairs import Pairs
from newtoncg.data.read_pairs import read_pairs
from newtoncg.data.split import hold_out, sample
from newtoncg.training.checkpoint import fingerprint
from newtoncg.training.settings import TrainSettings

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
    `skipped` counts the pairs that were empty, broken or too long.
    """

    settings: TrainSettings
    tokenizer: Tokenizer
    train: Part
    validation: Part
    skipped: int
    columns: ColumnNames

    @property
    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with the first."""
        return self.settings.identity() | {
            "the training data": fingerprint(self.train.sources, self.train.targets),
            "the validation data": fingerprint(self.validation.sources, self.validation.targets),
            "the vocabulary": fingerprint(self.tokenizer.to_str()),
        }


def read_corpus(
    source: str | Path,
    settings: TrainSettings,
    options: ReadOptions = NO_OPTIONS,
    target: Path | None = None,
) -> Corpus:
    """Read and split the data, and learn a vocabulary from the training part alone."""
    pairs = read_pairs(source, options, target)
    kept, held = _split(
        pairs.select(sample(len(pairs), settings.limit, settings.seed)), settings, options
    )
    tokenizer = subwords.train_subwords(kept.sources + kept.targets, settings.vocabulary)
    train, validation = (_encode(part, tokenizer, settings.max_length) for part in (kept, held))
    skipped = (
        len(pairs.skipped)
        + len(held.skipped)
        + len(kept)
        + len(held)
        - len(train)
        - len(validation)
    )
    return Corpus(settings, tokenizer, train, validation or train, skipped, pairs.columns)


def _split(pairs: Pairs, settings: TrainSettings, options: ReadOptions) -> tuple[Pairs, Pairs]:
    if isinstance(settings.validation, Path):
        return pairs, read_pairs(settings.validation, options, settings.validation_target)
    held = hold_out(pairs.sources, [""] * len(pairs), settings.validation, settings.seed)
    kept = [row for row in range(len(pairs)) if row not in held]
    return pairs.select(kept), pairs.select(sorted(held))


def _encode(pairs: Pairs, tokenizer: Tokenizer, max_length: int) -> Part:
    texts = pairs.sources, pairs.targets
    ids = [subwords.encode(tokenizer, side, max_length) for side in texts]
    return Part(*texts, *ids)
