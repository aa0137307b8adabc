"""Scoring texts with a neural network."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import torch
from tokenizers import Tokenizer

from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.inference.readers import Windows, first_tokens
from newtoncg.inference.scorers.scorer import Scorer, takes_pairs
from newtoncg.inference.tensors import network_in, parts_of, tokenizer_in
from newtoncg.models.network import Architecture, Network, PairNetwork
from newtoncg.storage.model_folder import Parts


class BatchScorer(Scorer):
    """A scorer whose network maps padded ids and their mask to logits, by its layer `output`."""

    network: Any
    tokenizer: Tokenizer

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    @abstractmethod
    def reader(self) -> partial[Windows]:
        """One of the `readers`, with its keywords."""

    def encode(self, texts: Sequence[str]) -> Windows:
        """Return the ids that the network reads of each text."""
        return self.reader(self.tokenizer, texts)

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        return self.logits_of_ids(self.encode(texts))

    @torch.no_grad()
    def logits_of_ids(self, texts: Windows) -> torch.Tensor:
        """Score encoded texts, in batches of similar length and without dropout."""
        self.network.eval()
        rows = [row for windows in texts for row in windows]
        logits = torch.empty(len(rows), self.network.output.out_features)
        for batch in sorted_batches(rows):
            ids, mask = pad([rows[index] for index in batch], self.device)
            logits[batch] = self.network(ids, mask).cpu()
        counts = torch.tensor(list(map(len, texts)), dtype=torch.long)
        sums = torch.zeros(len(texts), logits.shape[1])
        return sums.index_add_(0, torch.repeat_interleave(counts), logits) / counts[:, None]


@dataclass(frozen=True)
class NeuralScorer(BatchScorer):
    """A network and the tokenizer that feeds it."""

    kind: ClassVar[str] = "neural"
    network_type: ClassVar[type[Network]] = Network

    network: Network
    tokenizer: Tokenizer

    @property
    def shape(self) -> dict[str, Any]:
        return asdict(self.network.architecture)

    @property
    def reader(self) -> partial[Windows]:
        most = self.network.architecture.max_length
        return partial(first_tokens, most=most, paired=takes_pairs(self))

    def to_parts(self) -> Parts:
        return parts_of(self.shape, self.network.state_dict(), self.tokenizer)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        sizes = torch.from_numpy(parts.arrays["embedding.weight"]), len(parts.arrays["output.bias"])
        build = partial(cls.network_type, Architecture(**parts.config), *sizes)
        return cls(network_in(parts, build, device), tokenizer_in(parts))


class NeuralPairScorer(NeuralScorer):
    """A network that reads both texts of a pair with one encoder."""

    kind: ClassVar[str] = "neural-pair"
    network_type: ClassVar[type[Network]] = PairNetwork
