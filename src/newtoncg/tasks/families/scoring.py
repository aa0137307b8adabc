"""What the tasks share whose model is a scorer of texts or of pairs, with a meaning put on it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.split import hold_out, plain, sample
from newtoncg.data.text.cleaning import clean_text
from newtoncg.data.text.pairing import join_pair
from newtoncg.inference.scorers.scorer import Scorer, scores_of, takes_pairs
from newtoncg.inference.texts import as_pairs, as_strings
from newtoncg.storage.checkpoint_file import digest
from newtoncg.tasks.settings import TrainSettings

logger = logging.getLogger(__name__)

CHUNK = 4096  # Texts scored at once, so that working memory does not grow with their number.
_HARDLY_BETTER = 0.97

Texts = Iterable[str] | Iterable[tuple[str, str]]


def prepared(scorer: Scorer, texts: Texts) -> list[str]:
    """Check and clean what a caller gave, as the readers of files do."""
    if takes_pairs(scorer):
        return [join_pair(*map(clean_text, pair)) for pair in as_pairs(texts)]
    return [clean_text(text) for text in as_strings(texts)]


def scores_in_chunks(scorer: Scorer, texts: Sequence[str]) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield which of the prepared texts were scored, and their scores in float64."""
    for start in range(0, len(texts), CHUNK):
        rows = slice(start, start + CHUNK)
        yield rows, scores_of(scorer, texts[rows])


class Parted(NamedTuple):
    """Training and validation rows, as a `Problem` has them, and what a resumed run must share."""

    train: Examples
    validation: Examples
    held_out: bool
    identity: dict[str, Any]


def part(
    examples: Examples,
    settings: TrainSettings,
    read: Callable[[str], Examples],
    stratum: Callable[[Any], str] = lambda label: "",
) -> Parted:
    """Sample and split. `read` opens `--validation FILE`; each `stratum` is split in proportion."""
    identity = settings.identity()
    identity["the training data"] = digest(examples.texts, examples.labels)
    examples = examples.select(sample(len(examples), settings.limit, settings.seed))
    if isinstance(settings.validation, Path):
        given = read(str(settings.validation))
        identity["--validation"] = digest(given.texts, given.labels)
        warn_of_leaks(given.source, given.texts, examples.texts)
        return Parted(examples, given, False, identity)
    strata = list(map(stratum, examples.labels))
    if not (held := hold_out(examples.texts, strata, settings.validation, settings.seed)):
        logger.warning("There are too few different texts, so no row is left to validate on.")
        return Parted(examples, examples, False, identity)
    train = examples.select(row for row in range(len(examples)) if row not in held)
    return Parted(train, examples.select(sorted(held)), True, identity)


def warn_of_leaks(source: str, texts: Iterable[str], training_texts: Iterable[str]) -> None:
    trained = set(map(plain, training_texts))
    if shared := sum(plain(text) in trained for text in texts):
        logger.warning("%s: %d of its texts are also training texts.", source, shared)


def warn_if_guessing(loss: float, blind_loss: float) -> None:
    """Set the validation loss against that of the best answer that ignores the text."""
    if loss > _HARDLY_BETTER * blind_loss:
        logger.warning(
            "The model does hardly better on the validation rows than one that ignores the text. "
            "Check the text and label columns with newtoncg inspect, or train on more rows or "
            "for longer."
        )
