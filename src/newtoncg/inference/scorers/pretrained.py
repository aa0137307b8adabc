"""The `pretrained` model: a linear head on a frozen encoder, which is saved with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch

from newtoncg.data.text.pairing import sides
from newtoncg.inference.readers import outlines
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.models.linear import Head, compared
from newtoncg.storage.model_folder import Parts


@dataclass(frozen=True)
class PretrainedScorer:
    """The encoder runs on its device, and the head on the CPU."""

    kind: ClassVar[str] = "pretrained"

    encoder: Encoder
    head: Head

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        return self.head.logits(self.encoder.encode(texts))

    def to_parts(self) -> Parts:
        return self.encoder.to_parts(self.head._asdict())

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        head = Head(*(torch.from_numpy(parts.arrays[name]) for name in Head._fields))
        scorer = cls(Encoder.from_parts(parts, device), head)
        if not scorer.logits(["a text"]).isfinite().all():
            raise ValueError("the encoder's configuration gives no numbers")
        return scorer


class PretrainedPairScorer(PretrainedScorer):
    """A linear head on the frozen encoder's vectors of two texts, and on how they compare."""

    kind: ClassVar[str] = "pretrained-pair"

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        first, second = map(self.encoder.encode, sides(texts))
        plain = torch.from_numpy(outlines(self.encoder.tokenizer, texts))
        return self.head.logits(torch.cat(compared(first, second, plain), dim=1))
