"""The `pretrained` model: a linear head on a frozen encoder's vectors of texts or of words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
import torch.nn.functional as F

from newtoncg.data.tagged.subwords import SPECIAL
from newtoncg.data.text.pairing import sides
from newtoncg.inference.readers import outlines, subwords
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


@torch.no_grad()
def word_vectors(encoder: Encoder, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
    """Return the sum of each word's subwords, at length 1. A prompt is for whole texts only."""
    inputs = subwords(encoder.tokenizer, sentences, encoder.usage.lower_case)
    vectors = torch.zeros(sum(map(len, sentences)), encoder.network.config.hidden_size)
    for batch, layers in encoder.states([window.ids for window in inputs]):
        words, states = torch.tensor([inputs[n].words for n in batch]), subword_vectors(layers)
        vectors.index_add_(0, words[words != SPECIAL], states.cpu()[words != SPECIAL])
    return F.normalize(vectors, dim=1)


def subword_vectors(layers: Sequence[torch.Tensor]) -> torch.Tensor:
    """Add the middle layer and the last."""
    return F.normalize(layers[len(layers) // 2], dim=2) + F.normalize(layers[-1], dim=2)
