"""The `pretrained` model: a linear classifier on a frozen encoder, which is saved with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from tokenizers import Tokenizer

from newtoncg.inference.encoder import Encoder
from newtoncg.inference.scorer import Parts
from newtoncg.models.linear import Head

_TOKENIZER = "tokenizer.json"
_PREFIX = "encoder."


@dataclass(frozen=True)
class PretrainedScorer:
    """The encoder runs on its device, and the head on the CPU."""

    kind: ClassVar[str] = "pretrained"

    encoder: Encoder
    head: Head

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        return self.head.logits(self.encoder.encode(texts))

    def to_parts(self) -> Parts:
        return Parts(
            {"encoder": self.encoder.config()},
            self.head._asdict() | self.encoder.network.state_dict(prefix=_PREFIX),
            {_TOKENIZER: self.encoder.tokenizer.to_str().encode()},
        )

    @classmethod
    def from_parts(cls, parts: Parts, device: torch.device) -> Self:
        weights = {name.removeprefix(_PREFIX): tensor for name, tensor in parts.tensors.items()}
        head = Head(weights.pop("weight"), weights.pop("bias"))
        tokenizer = Tokenizer.from_buffer(parts.files[_TOKENIZER])
        return cls(Encoder.rebuild(parts.config["encoder"], weights, tokenizer, device), head)
