"""The states that a model gives words: outside an entity, or its beginning, inside, end or all."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from newtoncg.data.tagged.sentences import Span


class States:
    """`names` are `O` and then BIOES tags, whatever scheme the training file had."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._index = {name: index for index, name in enumerate(self.names)}
        tags = (name[:2] in ("B-", "I-", "E-", "S-") for name in self.names[1:])
        if self.names[0] != "O" or not all(tags) or len(self._index) < len(self.names):
            raise ValueError("the states must be O and then different BIOES tags")
        self.places = np.array([name[0] for name in self.names])
        self.types = np.array([name[2:] for name in self.names])
        self._opens = np.isin(self.places, ["O", "B", "S"])
        self._closes = np.isin(self.places, ["O", "E", "S"])

    @classmethod
    def learn(cls, spans: Iterable[Span], known: Sequence[str] = (), long: bool = False) -> Self:
        """Give a type that never covers two words one state, unless all are to count as `long`.

        That saves most of the work. The `known` states are kept.
        """
        kinds = {(label, long or end - start > 1) for start, end, label in spans}
        kinds |= {(name[2:], long or name[0] != "S") for name in known[1:]}
        labels = sorted({label for label, _ in kinds})
        places = {label: "SBIE" if (label, True) in kinds else "S" for label in labels}
        return cls(["O", *(f"{place}-{label}" for label in labels for place in places[label])])

    def __len__(self) -> int:
        return len(self.names)

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(name[2:] for name in self.names[1:]))

    def inside(self) -> np.ndarray:
        """Return for each state the inside of its type, or O if there is none."""
        return np.array([self._index.get(f"I-{label}", 0) for label in self.types])

    def transitions(self) -> np.ndarray:
        """Return 0 where the column's state may follow the row's, and -inf elsewhere."""
        within = ~self._closes[:, None] & ~self._opens & (self.types[:, None] == self.types)
        return _mask(within | (self._closes[:, None] & self._opens))

    def edges(self, lengths: Sequence[int]) -> np.ndarray:
        """Return -inf for each state that would reach past a sentence's first or last word."""
        ends = np.cumsum(lengths)
        scores = np.zeros((ends[-1], len(self)), np.float32)
        scores[ends - lengths] += _mask(self._opens)
        scores[ends - 1] += _mask(self._closes)
        return scores

    def keep_whole(self, scores: np.ndarray, continuing: np.ndarray) -> None:
        """Keep an entity from starting or ending just before these words, inside tokens."""
        scores[continuing] += _mask(~np.isin(self.places, ["B", "S"]))
        scores[continuing - 1] += _mask(~np.isin(self.places, ["E", "S"]))

    def keep_apart(self, scores: np.ndarray, starting: np.ndarray) -> None:
        """Keep an entity from running on into these words."""
        scores[starting] += _mask(self._opens)

    def encode(self, spans: Iterable[Span], length: int) -> np.ndarray:
        """Return each word's state. A span that there are no states for is left out."""
        states = np.zeros(length, np.int64)
        for start, end, label in spans:
            places = "S" if end - start == 1 else "B" + "I" * (end - start - 2) + "E"
            names = [f"{place}-{label}" for place in places]
            if all(name in self._index for name in names):
                states[start:end] = [self._index[name] for name in names]
        return states

    def decode(self, path: np.ndarray) -> list[Span]:
        """Return the entities on a path that obeys `transitions` and `edges`, by word."""
        starts, lasts = (
            np.flatnonzero((path > 0) & at[path]) for at in (self._opens, self._closes)
        )
        pairs = zip(starts.tolist(), lasts.tolist(), strict=True)
        return [Span(start, last + 1, self.names[path[start]][2:]) for start, last in pairs]


def _mask(allowed: np.ndarray) -> np.ndarray:
    return np.where(allowed, 0, -np.inf).astype(np.float32)
