"""A trained tagger as its users meet it: texts in, entities out."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.tagged.schemes import PLAIN, PREFIXED, RUNS, SPANS
from newtoncg.data.tagged.sentences import Sentence, Span, by_character, by_word, check_length
from newtoncg.data.tagged.states import States
from newtoncg.data.tagged.words import Bounds, cut, spell
from newtoncg.inference.chains import part_probabilities, viterbi
from newtoncg.inference.texts import as_strings
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.spec import Stored
from newtoncg.tasks.tag.phrases import Phrases
from newtoncg.tasks.tag.scorers import KINDS, WordScorer

_PHRASES = "phrases.json"
_CHUNK_CHARACTERS = 2**17  # Tagged at once, so that memory does not grow with the texts' number.
_CHUNK_SCORES = 2**22
_LAST_RESORT = 1e4
_SUREST = 1e-9  # The nearest that a probability comes to 0 or 1.


@dataclass(frozen=True)
class Tagger:
    """A scorer, its states, and the training file's scheme, entities and columns.

    `calibration` is a factor and a shift for the log-odds of an entity. Taggers that were saved
    before `straightens` existed tell curly apostrophes and quotes from straight ones.
    """

    task: ClassVar[str] = "tag"

    scorer: WordScorer = field(repr=False)
    states: States = field(repr=False)
    scheme: str
    phrases: Phrases = field(repr=False)
    columns: ColumnNames = NO_NAMES
    calibration: tuple[float, float] = 1.0, 0.0
    straightens: bool = True

    @property
    def labels(self) -> list[str]:
        """The types of entity that it knows."""
        return self.states.labels

    def predict(self, texts: Iterable[str]) -> list[list[dict[str, Any]]]:
        """Return each text's entities, in order: `start`, `end`, `text`, `label`, `probability`."""
        sentences = [Sentence(text, []) for text in as_strings(texts)]
        for index, sentence in enumerate(sentences):
            check_length(f"item {index}", len(sentence.text))
        return list(map(self._entities, sentences, self.weigh(sentences)))

    def _entities(self, sentence: Sentence, found: dict[Span, float]) -> list[dict[str, Any]]:
        factor, shift = self.calibration
        return [
            {"start": start, "end": end, "text": sentence.text[start:end], "label": label}
            | {"probability": (1 + math.tanh((factor * log_odds + shift) / 2)) / 2}
            for (start, end, label), log_odds in found.items()
        ]

    def as_read(self, sentences: Sequence[Sentence]) -> Sequence[Sentence]:
        return [each.straightened() for each in sentences] if self.straightens else sentences

    def find(self, sentences: Sequence[Sentence]) -> list[list[Span]]:
        """Return each sentence's entities by character. They divide none of its `tokens`."""
        return list(map(list, self.weigh(sentences)))

    def weigh(self, sentences: Sequence[Sentence]) -> list[dict[Span, float]]:
        """Find the entities, each with the log-odds of its ends and type over all paths."""
        sentences = self.as_read(sentences)
        characters = np.cumsum([len(sentence.text) for sentence in sentences])
        size = min(_CHUNK_CHARACTERS, _CHUNK_SCORES // len(self.states))
        chunks = groupby(zip(characters // size, sentences, strict=True), itemgetter(0))
        return [spans for _, chunk in chunks for spans in self._find([each for _, each in chunk])]

    def _find(self, sentences: Sequence[Sentence]) -> list[dict[Span, float]]:
        found: list[dict[Span, float]] = [{} for _ in sentences]
        bounds = {row: each for row, s in enumerate(sentences) if (each := cut(s.text))}
        if not bounds:
            return found
        lengths = [len(each) for each in bounds.values()]
        words = [spell(sentences[row].text, each) for row, each in bounds.items()]
        scores = self.scorer.scores(words)
        for row, own in zip(bounds, np.split(scores, np.cumsum(lengths)[:-1]), strict=True):
            self._constrain(own, bounds[row], sentences[row].tokens)
        best = best_spans(scores, self.scorer.transitions, self.states, lengths)
        for row, weighed in zip(bounds, best, strict=True):
            spans = by_character(weighed, bounds[row])
            if tokens := sentences[row].tokens:  # They may end in characters that no word has.
                spans = by_character(by_word(spans, tokens), tokens)
            found[row] = dict(zip(spans, weighed.values(), strict=True))
        return found

    def _constrain(
        self, scores: np.ndarray, bounds: list[Bounds], tokens: list[Bounds] | None
    ) -> None:
        starts, ends = np.array(bounds).T
        if tokens:
            owners = np.digitize(np.array(bounds)[:, 0], np.array(tokens)[:, 0])
            joined = owners[1:] == owners[:-1]
            self.states.keep_whole(scores, np.flatnonzero(joined) + 1)
        else:
            joined = starts[1:] == ends[:-1]
        if self.scheme == PLAIN:  # Each token has a tag of its own.
            self.states.keep_apart(scores, np.flatnonzero(~joined) + 1)
            scores[:, 0] -= _LAST_RESORT

    def to_stored(self) -> tuple[dict[str, Any], Parts]:
        parts = self.scorer.to_parts()
        entries: dict[str, Any] = {"kind": self.scorer.kind}
        entries |= {"states": self.states.names, "scheme": self.scheme}
        entries |= {"calibration": list(self.calibration), "straightens": self.straightens}
        phrases = json.dumps(self.phrases.labels).encode()
        return entries, replace(parts, files=parts.files | {_PHRASES: phrases})

    @classmethod
    def from_stored(cls, stored: Stored, device: str) -> Self:
        """Rebuild it, and catch slips in what people edit by hand."""
        manifest, parts, columns = stored
        scorer = resolve_name(KINDS[manifest["kind"]]).from_parts(parts, device)
        states, scheme = States(manifest["states"]), manifest["scheme"]
        if scheme not in (PREFIXED, RUNS, PLAIN, SPANS):
            raise ValueError(f"{scheme!r} is no scheme of tags")
        scores = scorer.scores([["a"]])
        if scores.shape[1] != len(states) or not np.isfinite(scores).all():
            raise ValueError(f"the weights give no scores to {len(states)} states")
        phrases = Phrases(dict(json.loads(parts.files[_PHRASES])))
        factor, shift = manifest.get("calibration", cls.calibration)
        if not (0 < factor < math.inf and math.isfinite(shift)):
            raise ValueError("the calibration must be a positive number and another number")
        straightens = manifest.get("straightens", False)
        return cls(scorer, states, scheme, phrases, columns, (factor, shift), straightens)


def best_spans(
    scores: np.ndarray, transitions: np.ndarray, states: States, lengths: list[int]
) -> list[dict[Span, float]]:
    """Return each sentence's entities by word on the best allowed path, with their log-odds."""
    allowed = (scores + states.edges(lengths)).astype(float)
    chain = allowed, transitions.astype(float) + states.transitions(), lengths
    path, ends = viterbi(*chain), np.cumsum(lengths)
    parts = np.array([(start, end - 1) for start, end, _ in states.decode(path)], int)
    shares = part_probabilities(chain, path, parts.reshape(-1, 2)).clip(_SUREST, 1 - _SUREST)
    log_odds = iter(np.log(shares / (1 - shares)).tolist())
    spans = map(states.decode, np.split(path, ends[:-1]))
    return [{span: next(log_odds) for span in each} for each in spans]
