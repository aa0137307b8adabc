"""The `pretrained` model: a linear head on a frozen encoder, which is saved with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, Self

import torch

from newtoncg.data.text.pairing import sides
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.models.linear import Head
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
        return self.head.logits(torch.cat(compared(self.encoder, texts, first, second), dim=1))


def compared(
    encoder: Encoder, pairs: Sequence[str], first: torch.Tensor, second: torch.Tensor
) -> list[torch.Tensor]:
    """Return the blocks of features of pairs, given their texts' vectors.

    Vectors of length 1 hide how long a text is and how rare its words are, so those are added.
    Tokenizers number their common pieces first, which makes an id a measure of rarity.
    """
    lengths, rarities = [], []
    for side in sides(pairs):
        lengths.append([len(text) for text in side])
        tokens = (encoder.tokenizer.encode(text, add_special_tokens=False).ids for text in side)
        rarities.append([fmean(map(math.log1p, ids or [0])) for ids in tokens])
    product = first * second
    plain = torch.tensor(lengths).T.log1p(), torch.tensor(rarities).T
    return [first, second, (first - second).abs(), product, product.sum(1, keepdim=True), *plain]
