"""The trivial baseline: tag whatever was an entity in training, the longest match first."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from newtoncg.data.tagged.sentences import Sentence, Span
from newtoncg.data.tagged.words import cut, spell

_LONGEST = 12  # words


@dataclass(frozen=True)
class Phrases:
    """`labels` maps an entity's words, joined by spaces, to its commonest type."""

    labels: dict[str, str]

    @classmethod
    def learn(cls, sentences: Iterable[Sentence]) -> Self:
        counts = defaultdict[str, Counter[str]](Counter)
        for sentence in sentences:
            for start, end, label in sentence.spans:
                words = spell(text := sentence.text[start:end], cut(text))
                if 0 < len(words) <= _LONGEST:
                    counts[" ".join(words)][label] += 1
        return cls({phrase: each.most_common(1)[0][0] for phrase, each in counts.items()})

    def find(self, sentence: Sentence) -> list[Span]:
        """Return the sentence's known phrases, by character."""
        bounds, words = sentence.words()
        spans, start = [], 0
        while start < len(words):
            for end in range(min(start + _LONGEST, len(words)), start, -1):
                if label := self.labels.get(" ".join(words[start:end])):
                    spans.append(Span(bounds[start][0], bounds[end - 1][1], label))
                    break
            start = end
        return spans
