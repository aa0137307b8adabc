"""A trained tagger as its users meet it: texts in, entities out."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch

from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.tagged.schemes import PLAIN, PREFIXED, RUNS, SPANS
from newtoncg.data.tagged.sentences import Sentence, Span, check_length
from newtoncg.data.tagged.states import States, by_character, by_word
from newtoncg.data.tagged.words import Bounds, cut, spell
from newtoncg.inference.texts import as_strings
from newtoncg.models.crf import Chains, viterbi
from newtoncg.storage.model_folder import Parts
from newtoncg.tasks.spec import Stored
from newtoncg.tasks.tag.phrases import Phrases

_PHRASES = "phrases.json"
_CHUNK_CHARACTERS = 2**17  # Tagged at once, so that memory does not grow with the texts' number.
_CHUNK_SCORES = 2**22
_LAST_RESORT = 1e4


class WordScorer(Protocol):
    """Gives each word a score for each state. All its results are on the CPU."""

    @property
    def kind(self) -> str: ...

    @property
    def transitions(self) -> torch.Tensor:
        """The score of each state after each other, which is finite."""
        ...

    def scores(self, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
        """Return (words, states), sentence after sentence. No sentence is empty."""
        ...

    def to_parts(self) -> Parts: ...


@dataclass(frozen=True)
class Tagger:
    """A scorer, its states, and the training file's scheme, entities and columns."""

    task: ClassVar[str] = "tag"

    scorer: WordScorer = field(repr=False)
    states: States = field(repr=False)
    scheme: str
    phrases: Phrases = field(repr=False)
    columns: ColumnNames = NO_NAMES

    @property
    def labels(self) -> list[str]:
        """The types of entity that it knows."""
        return self.states.labels

    def predict(self, texts: Iterable[str]) -> list[list[dict[str, Any]]]:
        """Return each text's entities, in order, with `start`, `end`, `text` and `label`."""
        sentences = [Sentence(text, []) for text in as_strings(texts)]
        for index, sentence in enumerate(sentences):
            check_length(f"item {index}", len(sentence.text))
        return [
            [{"start": a, "end": b, "text": text[a:b], "label": label} for a, b, label in spans]
            for (text, *_), spans in zip(sentences, self.find(sentences), strict=True)
        ]

    def find(self, sentences: Sequence[Sentence]) -> list[list[Span]]:
        """Return each sentence's entities by character. They divide none of its `tokens`."""
        characters = np.cumsum([len(sentence.text) for sentence in sentences])
        size = min(_CHUNK_CHARACTERS, _CHUNK_SCORES // len(self.states))
        chunks = groupby(zip(characters // size, sentences, strict=True), itemgetter(0))
        return [spans for _, chunk in chunks for spans in self._find([each for _, each in chunk])]

    @torch.no_grad()
    def _find(self, sentences: Sequence[Sentence]) -> list[list[Span]]:
        found: list[list[Span]] = [[] for _ in sentences]
        bounds = {row: each for row, s in enumerate(sentences) if (each := cut(s.text))}
        if not bounds:
            return found
        lengths = [len(each) for each in bounds.values()]
        words = [spell(sentences[row].text, each) for row, each in bounds.items()]
        scores = self.scorer.scores(words).numpy()
        for row, own in zip(bounds, np.split(scores, np.cumsum(lengths)[:-1]), strict=True):
            self._constrain(own, bounds[row], sentences[row].tokens)
        best = best_spans(scores, self.scorer.transitions, self.states, lengths)
        for row, spans in zip(bounds, best, strict=True):
            found[row] = by_character(spans, bounds[row])
            if tokens := sentences[row].tokens:  # They may end in characters that no word has.
                found[row] = by_character(by_word(found[row], tokens), tokens)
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
        entries = {"kind": self.scorer.kind, "states": self.states.names, "scheme": self.scheme}
        phrases = json.dumps(self.phrases.labels).encode()
        return entries, replace(parts, files=parts.files | {_PHRASES: phrases})

    @classmethod
    def from_stored(cls, stored: Stored, scorer_class: str, device: str) -> Self:
        """Rebuild it, and catch slips in what people edit by hand."""
        manifest, parts, columns = stored
        scorer = resolve_name(scorer_class).from_parts(parts, device)
        states, scheme = States(manifest["states"]), manifest["scheme"]
        if scheme not in (PREFIXED, RUNS, PLAIN, SPANS):
            raise ValueError(f"{scheme!r} is no scheme of tags")
        scores = scorer.scores([["a"]])
        if scores.shape[1] != len(states) or not scores.isfinite().all():
            raise ValueError(f"the weights give no scores to {len(states)} states")
        phrases = Phrases(dict(json.loads(parts.files[_PHRASES])))
        return cls(scorer, states, scheme, phrases, columns)


def best_spans(
    scores: np.ndarray, transitions: torch.Tensor, states: States, lengths: list[int]
) -> list[list[Span]]:
    """Return each sentence's entities by word, on the best path that the states allow."""
    allowed = torch.from_numpy(scores + states.edges(lengths)).double()
    transitions = transitions.double() + torch.from_numpy(states.transitions())
    paths = viterbi(allowed, transitions, Chains(torch.tensor(lengths)))
    return [states.decode(path.numpy()) for path in paths.split(lengths)]
