"""From a file to what a tagger learns from: the sample, the split and each word's state."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from newtoncg.data.corpora.split import hold_out, plain, sample
from newtoncg.data.options import ColumnNames
from newtoncg.data.tagged.reading import read_tagged
from newtoncg.data.tagged.sentences import Sentence, Span
from newtoncg.data.tagged.states import States, by_word
from newtoncg.errors import InputError
from newtoncg.tasks.families.fine_tuning import adopt, load_start
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.tasks.tag.tagger import Tagger
from newtoncg.training.checkpoint import fingerprint

logger = logging.getLogger(__name__)

_PASSAGE = 20  # Sentences that are held out together, in a file of 100 times as many.


@dataclass(frozen=True)
class Part:
    """Sentences, with the words of each and their entities by word."""

    sentences: list[Sentence]
    words: list[list[str]]
    spans: list[list[Span]]

    @classmethod
    def of(cls, sentences: Sequence[Sentence]) -> Self:
        """Leave out any sentence without a visible character."""
        part, spellings = cls([], [], []), dict[str, str]()
        for sentence in sentences:
            bounds, words = sentence.words()
            if words:
                part.sentences.append(sentence)
                part.words.append([spellings.setdefault(word, word) for word in words])
                part.spans.append(by_word(sentence.spans, bounds))
        return part

    def __len__(self) -> int:
        return len(self.sentences)

    def __add__(self, other: "Part") -> "Part":
        return Part(
            self.sentences + other.sentences, self.words + other.words, self.spans + other.spans
        )

    def targets(self, states: States) -> list[np.ndarray]:
        return list(map(states.encode, self.spans, map(len, self.words)))


@dataclass(frozen=True)
class Corpus:
    """All that training takes.

    Attributes:
        validation: It is `train` itself when no sentence can be spared.
        held_out: Whether `validation` was cut from the training file, and may be taken back.
        settings: They have the shape of `start`, the model in `--init-from`.
        identity: What a resumed run must share.
    """

    train: Part
    validation: Part
    held_out: bool
    states: States
    scheme: str
    columns: ColumnNames
    settings: TrainSettings
    start: Tagger | None
    identity: dict[str, Any]


def read_corpus(data: Data, settings: TrainSettings) -> Corpus:
    settings, start = _starting_point(settings)
    settings.warn_of_unused()
    tagged = read_tagged(Path(data.source), data.options, start.scheme if start else "")
    for source in data.more:
        options = replace(data.options, trained_on=tagged.columns)
        more = read_tagged(Path(source), options, tagged.scheme).sentences
        tagged = replace(tagged, sentences=tagged.sentences + more)
    identity = settings.identity() | {"the training data": _fingerprint(tagged.sentences)}
    rows = sample(len(tagged.sentences), settings.limit, settings.seed)
    sentences, held = [tagged.sentences[row] for row in rows], set[int]()
    if isinstance(settings.validation, Path):
        options = replace(data.options, trained_on=tagged.columns)
        others = read_tagged(settings.validation, options, tagged.scheme).sentences
        identity["--validation"] = _fingerprint(others)
        trained = {plain(each.text) for each in sentences}
        if shared := sum(plain(each.text) in trained for each in others):
            logger.warning(
                "%s: %d of its texts are also training texts.", settings.validation, shared
            )
    else:
        held = _hold_out(sentences, settings.validation, settings.seed)
        others = [sentences[row] for row in sorted(held)]
    train = Part.of([each for row, each in enumerate(sentences) if row not in held])
    validation = Part.of(others)
    if not any(train.spans):
        raise InputError(
            f"{tagged.source}: no sentence has an entity, so there is nothing to learn. Check "
            f"--label-column{' and --limit' if settings.limit else ''}."
        )
    if not validation:
        logger.warning("The sentences are so few that none is left to validate on.")
    held_out = bool(held and validation)
    learned = [
        span for spans in (train + validation if held_out else train).spans for span in spans
    ]
    states = States.learn(learned + (_examples_of(start.states) if start else []))
    split = train, validation or train, held_out
    return Corpus(*split, states, tagged.scheme, tagged.columns, settings, start, identity)


def _hold_out(sentences: Sequence[Sentence], share: float, seed: int) -> set[int]:
    """Hold out passages, since neighbours repeat their entities and would flatter the model.

    A sentence's copies go with it, and each sentence counts for the rarest type in it.
    """
    size, first = min(max(len(sentences) // 100, 1), _PASSAGE), dict[str, int]()
    passages = [first.setdefault(plain(s.text), row // size) for row, s in enumerate(sentences)]
    counts = Counter(span.label for sentence in sentences for span in sentence.spans)
    rarest: dict[int, str] = {}
    for passage, sentence in zip(passages, sentences, strict=True):
        labels = [span.label for span in sentence.spans] + [rarest.get(passage, "")]
        rarest[passage] = min(labels, key=lambda label: counts[label] or np.inf)
    return hold_out(list(map(str, passages)), [rarest[each] for each in passages], share, seed)


def _starting_point(settings: TrainSettings) -> tuple[TrainSettings, Tagger | None]:
    if not settings.init_from:
        return settings, None
    start = load_start(settings.init_from, settings.task)
    return adopt(settings, start.scorer), start


def _examples_of(states: States) -> list[Span]:
    """Return spans that need all these states."""
    return [Span(0, 1 if name[0] == "S" else 2, name[2:]) for name in states.names[1:]]


def _fingerprint(sentences: Sequence[Sentence]) -> dict[str, str]:
    return fingerprint([[each.text, each.spans] for each in sentences])
