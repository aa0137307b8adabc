"""Scoring texts with a network that began as one of our language models."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

from tokenizers import Tokenizer

from newtoncg.inference.readers import Windows, documents
from newtoncg.inference.scorers.neural import BatchScorer
from newtoncg.inference.scorers.scorer import takes_pairs
from newtoncg.inference.tensors import network_in, parts_of, tokenizer_in
from newtoncg.models.gpt import GPT, PooledGPT, Shape
from newtoncg.storage.model_folder import Parts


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

    @property
    def reader(self) -> partial[Windows]:
        most = self.network.shape.max_length
        return partial(documents, most=most, end=self.end, paired=takes_pairs(self))

    def to_parts(self) -> Parts:
        config = asdict(self.network.shape) | {"end": self.end}
        return parts_of(config, self.network.state_dict(), self.tokenizer)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        config, tokenizer = dict(parts.config), tokenizer_in(parts)
        sizes = tokenizer.get_vocab_size(), len(parts.arrays["output.bias"])
        end = config.pop("end")
        network = network_in(parts, lambda: PooledGPT(Shape(**config), *sizes), device)
        return cls(network, tokenizer, end)


class GptPairScorer(GptScorer):
    """Reads two texts as one document after another, each in half the window."""

    kind: ClassVar[str] = "gpt-pair"
