"""Scoring words with a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.tagged.subwords import pieces
from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.inference.tensors import network_in, parts_of, tokenizer_in
from newtoncg.models.word_network import Shape, WordNetwork
from newtoncg.storage.model_folder import Parts

FIRST, LATER = 1, 2  # A token's place in its word. At 0 it has no target.


class WindowScorer(ABC):
    """A network that reads rows of tokens, and scores a word at its first, without transitions."""

    network: Any

    @abstractmethod
    def encode(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Return rows of (time, 3). A sentence that is longer than `max_length` has several."""

    @abstractmethod
    def places(self, row: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def logits(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        """Return (rows, time, states), on the network's device."""

    @property
    def transitions(self) -> torch.Tensor:
        return torch.zeros(2 * [self.network.output.out_features])

    def scores(self, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
        return self.scores_of(self.encode(sentences))

    @torch.no_grad()
    def scores_of(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        """Return each word's log-probabilities, without dropout."""
        self.network.eval()
        scores = {}
        for batch in sorted_batches(rows):
            logits = self.logits([rows[index] for index in batch]).log_softmax(-1).cpu()
            for index, each in zip(batch, logits, strict=True):
                scores[index] = each[np.flatnonzero(self.places(rows[index]) == FIRST)]
        return torch.cat([scores[index] for index in range(len(rows))])


@dataclass(frozen=True)
class NetworkScorer(WindowScorer):
    """A network of our own, which takes each word as one token, and its tokenizer."""

    kind: ClassVar[str] = "neural"

    network: WordNetwork
    tokenizer: Tokenizer

    @property
    def shape(self) -> dict[str, Any]:
        return asdict(self.network.shape)

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        spelled, most = pieces(self.tokenizer, chain(*sentences)), self.network.shape.max_length
        words = {word: (ids[0], ids[-1], _shape(word)) for word, ids in spelled.items()}
        whole = (np.array([words[word] for word in each]) for each in sentences)
        return [row for each in whole for row in np.array_split(each, ceil(len(each) / most))]

    def places(self, row: np.ndarray) -> np.ndarray:
        return np.full(len(row), FIRST)

    def logits(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        words, mask = pad(rows, self.network.output.weight.device)
        return self.network(words, mask[..., 0])

    def to_parts(self) -> Parts:
        return parts_of(self.shape, self.network.state_dict(), self.tokenizer)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        sizes = torch.from_numpy(parts.arrays["embedding.weight"]), len(parts.arrays["output.bias"])
        network = network_in(parts, lambda: WordNetwork(Shape(**parts.config), *sizes), device)
        return cls(network, tokenizer_in(parts))


def _shape(word: str) -> int:
    """Return a number below `word_network.SHAPES`. Saved models depend on the order."""
    kinds = word.isdigit(), not word.isalpha(), word.istitle(), word.isupper(), word.islower(), True
    return kinds.index(True)
