"""Sentences as a tagger learns from them."""

from collections.abc import Iterable
from sys import intern

import numpy as np

from newtoncg.data.tagged.sentences import Sentence, Span, by_word
from newtoncg.data.tagged.states import States


class Corpus:
    """The sentences that have a visible character, with their words and their entities by word."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self.sentences, self.words, self.spans = list[Sentence](), [], list[list[Span]]()
        for sentence in sentences:
            bounds, words = sentence.words()
            if words:
                self.sentences.append(sentence)
                self.words.append(list(map(intern, words)))
                self.spans.append(by_word(sentence.spans, bounds))
        self.lengths = list(map(len, self.words))

    def __len__(self) -> int:
        return len(self.sentences)

    def targets(self, states: States) -> np.ndarray:
        """Return each word's state, sentence after sentence."""
        return np.concatenate(list(map(states.encode, self.spans, self.lengths)))
