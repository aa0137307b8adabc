"""The `ngram` model: a linear head on weighted word and character n-grams."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from scipy import sparse

from newtoncg.data.ngrams.counts import Vocabulary
from newtoncg.data.ngrams.cutting import cut, normalize
from newtoncg.data.ngrams.tfidf import weigh
from newtoncg.inference.tensors import as_arrays
from newtoncg.models.linear import Head, SparseHead, per_class
from newtoncg.storage.model_folder import Parts

_SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class NgramScorer:
    """Each vocabulary has its scales, and a block of the head's rows. It runs on the CPU."""

    kind: ClassVar[str] = "ngram"

    vocabularies: Sequence[Vocabulary]
    scales: Sequence[np.ndarray]
    head: Head | SparseHead

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        return self.head.logits(self._features([normalize(text) for text in texts]))

    def explain(self, text: str, class_index: int, k: int) -> list[tuple[str, float]]:
        """Return up to k n-grams that lift a class's logit most above the mean, and how far.

        A word and the character n-grams that spell it count as one.
        """
        text = normalize(text)
        features, names = self._features([text]), self._names(text)
        weights = per_class(self.head.rows(features.indices))
        lifts = features.data * (weights[:, class_index] - weights.mean(dim=1)).numpy()
        totals: dict[str, float] = defaultdict(float)
        for column, lift in zip(features.indices.tolist(), lifts.tolist(), strict=True):
            totals[names[column]] += lift
        helpful = [(name, lift) for name, lift in totals.items() if name and lift > 0]
        return sorted(helpful, key=lambda item: -item[1])[:k]

    def to_parts(self) -> Parts:
        arrays = self._head_arrays()
        for vocabulary, scales in zip(self.vocabularies, self.scales, strict=True):
            arrays[f"{vocabulary.unit}.keys"] = vocabulary.keys.view(np.int64)
            arrays[f"{vocabulary.unit}.scales"] = scales
        blocks = [{"unit": each.unit, "longest": each.longest} for each in self.vocabularies]
        return Parts({"blocks": blocks}, arrays)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        arrays, vocabularies, scales = parts.arrays, [], []
        for block in parts.config["blocks"]:
            unit = block["unit"]
            keys = arrays[f"{unit}.keys"].view(np.uint64)
            vocabularies.append(Vocabulary(unit, block["longest"], keys))
            scales.append(arrays[f"{unit}.scales"])
        return cls(vocabularies, scales, cls._head_from(arrays))

    def _head_arrays(self) -> dict[str, np.ndarray]:
        return as_arrays(self.head._asdict())

    @staticmethod
    def _head_from(arrays: dict[str, np.ndarray]) -> Head | SparseHead:
        return Head(torch.from_numpy(arrays["weight"]), torch.from_numpy(arrays["bias"]))

    def _features(self, texts: Sequence[str]) -> sparse.csr_array:
        return weigh([vocabulary.count(texts) for vocabulary in self.vocabularies], self.scales)

    def _names(self, text: str) -> dict[int, str]:
        """Spell the known n-grams of a text, by column. The model itself holds only their keys."""
        names, offset = {}, 0
        for vocabulary in self.vocabularies:
            for spans in cut([text], vocabulary.unit, vocabulary.longest):
                for index, column in zip(*vocabulary.find(spans.keys), strict=True):
                    names[offset + column] = text[spans.starts[index] : spans.stops[index]].strip()
            offset += len(vocabulary.keys)
        return names


class SparseNgramScorer(NgramScorer):
    """For very many labels: most n-grams have weights for a few of them."""

    kind: ClassVar[str] = "ngram-sparse"

    def _head_arrays(self) -> dict[str, np.ndarray]:
        weight = {name: getattr(self.head.weight, name) for name in _SPARSE_PARTS}
        return weight | as_arrays({"bias": self.head.bias})

    @staticmethod
    def _head_from(arrays: dict[str, np.ndarray]) -> Head | SparseHead:
        shape = len(arrays["indptr"]) - 1, len(arrays["bias"])
        weight = sparse.csr_array(tuple(arrays[name] for name in _SPARSE_PARTS), shape)
        weight.check_format()  # SciPy's products trust the indices.
        return SparseHead(weight, torch.from_numpy(arrays["bias"]))
