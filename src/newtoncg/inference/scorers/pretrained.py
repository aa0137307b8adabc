"""The `pretrained` model: a linear head on a frozen encoder, which is saved with it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import ClassVar, Self

import torch
from tokenizers import Tokenizer

from newtoncg.data.text.pairing import sides
from newtoncg.inference.device import pick_device
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.inference.scorers.usage import Usage
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.models.linear import Head
from newtoncg.storage.model_folder import Parts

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
        network, usage = self.encoder.config(), self.encoder.usage
        # A release that knows no usage needs "encoder", so it refuses what it would misread.
        stated = {"network": network, "usage": asdict(usage)}
        return Parts(
            {"encoder": network} if usage == Usage() else stated,
            as_arrays(self.head._asdict() | self.encoder.network.state_dict(prefix=_PREFIX)),
            {_TOKENIZER: self.encoder.tokenizer.to_str().encode()},
        )

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        weights = as_tensors({name.removeprefix(_PREFIX): a for name, a in parts.arrays.items()})
        head = Head(weights.pop("weight"), weights.pop("bias"))
        tokenizer = Tokenizer.from_buffer(parts.files[_TOKENIZER])
        config = parts.config["network" if "usage" in parts.config else "encoder"]
        usage = Usage(**parts.config.get("usage", {}))
        scorer = cls(Encoder.rebuild(config, weights, tokenizer, pick_device(device), usage), head)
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
