"""What every kind of scorer of words provides, and those that are made of others."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np

from newtoncg.data.tagged.subwords import SPECIAL
from newtoncg.inference.readers import whole_words
from newtoncg.inference.scorers.blend import Blend, mixed
from newtoncg.inference.scorers.onnx import Graphs
from newtoncg.storage.model_folder import Parts

# By name, so that opening one kind does not import the libraries of the others.
KINDS = {
    "crf": "newtoncg.tasks.tag.linear.scorer:CrfScorer",
    "pretrained": "newtoncg.tasks.tag.linear.scorer:CrfScorer",
    "neural": "newtoncg.tasks.tag.neural.scorer:NetworkScorer",
    "tuned": "newtoncg.tasks.tag.neural.tuned:TunedWordScorer",
    "blend": "newtoncg.tasks.tag.scorers:WordBlend",
    "onnx": "newtoncg.tasks.tag.scorers:OnnxWordScorer",
}


class WordScorer(Protocol):
    """Gives each word a score for each state."""

    @property
    def kind(self) -> str: ...

    @property
    def transitions(self) -> np.ndarray:
        """The score of each state after each other, which is finite."""

    def scores(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """Return (words, states), sentence after sentence. No sentence is empty."""

    def to_parts(self) -> Parts: ...


class WordBlend(Blend):
    kind: ClassVar[str] = "blend"
    kinds = KINDS

    @property
    def transitions(self) -> np.ndarray:
        return mixed([member.transitions for member in self.members], self.weights)

    def scores(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        return mixed([member.scores(sentences) for member in self.members], self.weights)


class OnnxWordScorer(Graphs):
    """A head takes the sum of a word's subwords. Without one, the first has the word's scores."""

    @property
    def transitions(self) -> np.ndarray:
        return np.zeros(2 * (self.head or self.network).get_outputs()[0].shape[-1:], np.float32)

    def scores(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        if self.reader is whole_words:
            return np.concatenate(list(map(self.run, self.read(sentences))))
        outputs = []
        for ids, words in (map(np.array, window) for window in self.read(sentences)):
            own = self.run(ids)[words != SPECIAL]
            _, firsts = np.unique(words[words != SPECIAL], return_index=True)
            outputs.append(np.add.reduceat(own, firsts) if self.head else own[firsts])
        return self.finish(np.concatenate(outputs))


class Remembered:
    """Stands in for a scorer on these sentences, so that each is worked out only once."""

    def __init__(self, scorer: WordScorer, sentences: Sequence[Sequence[str]]) -> None:
        ends, self.transitions = np.cumsum(list(map(len, sentences))), scorer.transitions
        each = np.split(scorer.scores(sentences), ends[:-1])
        self._scores = dict(zip(map(tuple, sentences), each, strict=True))

    def scores(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        return np.concatenate([self._scores[tuple(words)] for words in sentences])
