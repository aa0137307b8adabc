"""Scoring words with a network."""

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
from newtoncg.inference.device import pick_device
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.models.word_network import Shape, WordNetwork
from newtoncg.storage.model_folder import Parts

_TOKENIZER = "tokenizer.json"


@dataclass(frozen=True)
class NetworkScorer:
    """A network and the tokenizer that feeds it. Its words are scored without transitions."""

    kind: ClassVar[str] = "neural"

    network: WordNetwork
    tokenizer: Tokenizer

    @property
    def shape(self) -> dict[str, Any]:
        return asdict(self.network.shape)

    @property
    def transitions(self) -> torch.Tensor:
        return torch.zeros(2 * [self.network.output.out_features])

    def scores(self, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
        return self.scores_of(self.encode(sentences))

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Return the words as the network reads them, in the rows that `divide` makes."""
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        spelled = pieces(self.tokenizer, chain.from_iterable(sentences))
        words = {word: (ids[0], ids[-1], _shape(word)) for word, ids in spelled.items()}
        return self.divide([np.array([words[word] for word in each]) for each in sentences])

    def divide(self, sentences: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Divide each sentence that is longer than `max_length` into equal rows."""
        most = self.network.shape.max_length
        return [row for each in sentences for row in np.array_split(each, ceil(len(each) / most))]

    def align(self, rows: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each row's targets, given each sentence's."""
        return self.divide(targets)

    def logits(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        """Return (rows, time, states), on the network's device."""
        words, mask = pad(rows, self.network.output.weight.device)
        return self.network(words, mask[..., 0])

    @torch.no_grad()
    def scores_of(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        """Return each word's log-probabilities, without dropout."""
        self.network.eval()
        scores: dict[int, torch.Tensor] = {}
        for batch in sorted_batches(rows):
            logits = self.logits([rows[index] for index in batch]).log_softmax(-1).cpu()
            scores |= {i: each[: len(rows[i])] for i, each in zip(batch, logits, strict=True)}
        return torch.cat([scores[index] for index in range(len(rows))])

    def to_parts(self) -> Parts:
        files = {_TOKENIZER: self.tokenizer.to_str().encode()}
        return Parts(self.shape, as_arrays(self.network.state_dict()), files)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        tensors = as_tensors(parts.arrays)
        table, outputs = tensors["embedding.weight"], len(tensors["output.bias"])
        with torch.device("meta"):  # Draws no initial weights from the caller's generator.
            network = WordNetwork(Shape(**parts.config), table, outputs)
        network.load_state_dict(tensors, assign=True)
        return cls(network.to(pick_device(device)), Tokenizer.from_buffer(parts.files[_TOKENIZER]))


def _shape(word: str) -> int:
    """Return a number below `word_network.SHAPES`. Saved models depend on the order."""
    kinds = word.isdigit(), not word.isalpha(), word.istitle(), word.isupper(), word.islower(), True
    return kinds.index(True)
