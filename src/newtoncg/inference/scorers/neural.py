"""Scoring texts with a neural network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.data.text.tokens import encode
from newtoncg.inference.device import pick_device
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.models.network import Architecture, Network
from newtoncg.storage.model_folder import Parts


class BatchScorer(ABC):
    """A scorer whose network maps padded ids and their mask to logits, by its layer `output`."""

    kind: ClassVar[str]

    network: Any
    tokenizer: Tokenizer

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return the ids that the network reads of each text."""

    @abstractmethod
    def to_parts(self) -> Parts: ...

    @classmethod
    @abstractmethod
    def from_parts(cls, parts: Parts, device: str) -> Self: ...

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        return self.logits_of_ids(self.encode(texts))

    @torch.no_grad()
    def logits_of_ids(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        """Score encoded texts, in batches of similar length and without dropout."""
        self.network.eval()
        logits = torch.empty(len(rows), self.network.output.out_features)
        for batch in sorted_batches(rows):
            ids, mask = pad([rows[index] for index in batch], self.device)
            logits[batch] = self.network(ids, mask).cpu()
        return logits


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
    def table(self) -> torch.Tensor:
        """The token vectors, a row for each id."""
        return self.network.embedding.weight.detach()

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        return encode(self.tokenizer, texts, self.network.architecture.max_length)

    def to_parts(self) -> Parts:
        return Parts(
            config=self.shape,
            arrays=as_arrays(self.network.state_dict()),
            files={"tokenizer.json": self.tokenizer.to_str().encode()},
        )

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        tensors = as_tensors(parts.arrays)
        table, outputs = tensors["embedding.weight"], len(tensors["output.bias"])
        with torch.device("meta"):  # Draws no initial weights from the caller's generator.
            network = cls.network_type(Architecture(**parts.config), table, outputs)
        network.load_state_dict(tensors, assign=True)
        tokenizer = Tokenizer.from_buffer(parts.files["tokenizer.json"])
        return cls(network.to(pick_device(device)), tokenizer)
