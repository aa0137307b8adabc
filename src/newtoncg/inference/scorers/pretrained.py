"""The `pretrained` model: a linear head on a frozen encoder, which is saved with it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import torch
from tokenizers import Tokenizer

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
