"""Scoring words with a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.inference.readers import whole_words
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
    def transitions(self) -> np.ndarray:
        return np.zeros(2 * [self.network.output.out_features], np.float32)

    def scores(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        return self.scores_of(self.encode(sentences)).numpy()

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

    @property
    def reader(self) -> partial:
        return partial(whole_words, most=self.network.shape.max_length)

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        return self.reader(self.tokenizer, sentences)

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
