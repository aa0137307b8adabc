"""The `crf` model, and `pretrained`, which also reads a frozen encoder's vector for each word."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from newtoncg.data.tagged.features import find_features
from newtoncg.data.tagged.subwords import SPECIAL, windows
from newtoncg.inference.scorers.arrays import weight_arrays, weight_in
from newtoncg.inference.tensors import as_arrays, as_tensors
from newtoncg.inference.windows import max_length
from newtoncg.models.linear import Head
from newtoncg.storage.model_folder import Parts

_FEATURES = "features.json"


@dataclass(frozen=True)
class CrfScorer:
    """`index` maps a feature's name to its row of `weight`. Only the encoder leaves the CPU."""

    index: dict[str, int]
    weight: Any  # An array or, for very many states, a CSR matrix.
    transitions: Tensor
    encoder: Any = None
    head: Head | None = None

    @property
    def kind(self) -> str:
        return "pretrained" if self.head else "crf"

    def scores(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        sights, features = find_features(sentences, self.index)
        if sparse.issparse(self.weight):
            scores = torch.from_numpy((sights @ features @ self.weight).toarray())
        else:
            scores = torch.from_numpy(sights @ (features @ self.weight))
        if self.head:
            scores += self.head.logits(word_vectors(self.encoder, sentences))
        return scores

    def to_parts(self) -> Parts:
        own = as_tensors(weight_arrays(self.weight)) | {"transitions": self.transitions}
        parts = Parts({}, as_arrays(own))
        if self.head:
            own |= {"vectors.weight": self.head.weight, "vectors.bias": self.head.bias}
            parts = self.encoder.to_parts(own)
        names = json.dumps(list(self.index)).encode()
        return replace(parts, files=parts.files | {_FEATURES: names})

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        names, tensors = json.loads(parts.files[_FEATURES]), as_tensors(parts.arrays)
        index = {name: row for row, name in enumerate(names)}
        crf = cls(
            index, weight_in(parts.arrays, len(tensors["transitions"])), tensors["transitions"]
        )
        if "vectors.weight" not in tensors:
            return crf
        from newtoncg.inference.scorers.encoder import Encoder  # It needs an extra.

        head = Head(tensors["vectors.weight"], tensors["vectors.bias"])
        return replace(crf, encoder=Encoder.from_parts(parts, device), head=head)


@torch.no_grad()
def word_vectors(encoder: Any, sentences: Sequence[Sequence[str]]) -> Tensor:
    """Return the sum of each word's subwords in the middle and the last layer, at length 1.

    A prompt is meant for whole texts, so there is none.
    """
    if encoder.usage.lower_case:
        sentences = [[word.lower() for word in sentence] for sentence in sentences]
    inputs = windows(encoder.tokenizer, sentences, max_length(encoder.tokenizer))
    vectors = torch.zeros(sum(map(len, sentences)), encoder.network.config.hidden_size)
    for batch, layers in encoder.states([window.ids for window in inputs]):
        words = torch.tensor([inputs[n].words for n in batch])
        states = F.normalize(layers[len(layers) // 2], dim=2) + F.normalize(layers[-1], dim=2)
        vectors.index_add_(0, words[words != SPECIAL], states.cpu()[words != SPECIAL])
    return F.normalize(vectors, dim=1)
