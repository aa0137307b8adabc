"""Scoring texts with a network that began as one of our language models."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from tokenizers import Tokenizer

from newtoncg.data.text.pairing import sides
from newtoncg.data.text.token_file import encode_plain
from newtoncg.inference.device import pick_device
from newtoncg.inference.scorers.neural import BatchScorer
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.models.gpt import GPT, PooledGPT, Shape
from newtoncg.storage.model_folder import Parts

_TOKENIZER = "tokenizer.json"


@dataclass(frozen=True)
class GptScorer(BatchScorer):
    """A text follows `end`, the id between documents, as it did for the language model."""

    kind: ClassVar[str] = "gpt"

    network: PooledGPT
    tokenizer: Tokenizer
    end: int

    @classmethod
    def on(cls, model: GPT, tokenizer: Tokenizer, end: int) -> Self:
        """Put one untrained output on the language model's trunk."""
        network = PooledGPT(model.shape, tokenizer.get_vocab_size(), 1)
        network.trunk = model.trunk
        return cls(network, tokenizer, end)

    @property
    def shape(self) -> dict[str, Any]:
        return {"model": "transformer", "activation": "gelu", **asdict(self.network.shape)}

    def with_outputs(self, outputs: int, dropout: float) -> Self:
        """Return a copy whose last layer is new."""
        network = PooledGPT(self.network.shape, self.tokenizer.get_vocab_size(), outputs, dropout)
        network.trunk.load_state_dict(self.network.trunk.state_dict())
        return replace(self, network=network)

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        return self._documents(texts, self.network.shape.max_length)

    def _documents(self, texts: Sequence[str], most: int) -> list[np.ndarray]:
        rows = encode_plain(self.tokenizer, list(texts))
        return [np.array([self.end, *ids[: most - 1]]) for ids in rows]

    def to_parts(self) -> Parts:
        return Parts(
            asdict(self.network.shape) | {"end": self.end},
            as_arrays(self.network.state_dict()),
            {_TOKENIZER: self.tokenizer.to_str().encode()},
        )

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        config, tensors = dict(parts.config), as_tensors(parts.arrays)
        end, tokenizer = config.pop("end"), Tokenizer.from_buffer(parts.files[_TOKENIZER])
        if type(end) is not int or not 0 <= end < tokenizer.get_vocab_size():
            raise ValueError("end must be the id of a token")
        sizes = tokenizer.get_vocab_size(), len(tensors["output.bias"])
        with torch.device("meta"):  # Draws no initial weights from the caller's generator.
            network = PooledGPT(Shape(**config), *sizes)
        network.load_state_dict(tensors, assign=True)
        return cls(network.to(pick_device(device)), tokenizer, end)


class GptPairScorer(GptScorer):
    """Reads two texts as one document after another, each in half the window."""

    kind: ClassVar[str] = "gpt-pair"

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        half = max(self.network.shape.max_length // 2, 1)
        firsts, seconds = (self._documents(side, half) for side in sides(texts))
        return [np.concatenate(pair) for pair in zip(firsts, seconds, strict=True)]
