"""The `ngram` model: a linear head on weighted word and character n-grams."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from newtoncg.data.ngrams.counts import Vocabulary, chunks
from newtoncg.data.ngrams.cutting import cut, normalize
from newtoncg.data.ngrams.weigher import Weigher
from newtoncg.inference.scorers.arrays import ArrayHead, ArrayScorer, per_class
from newtoncg.storage.model_folder import Parts

_FEW_TEXTS = 16  # Up to these two limits, texts are quicker to score one by one.
_FEW_CHARACTERS = 2**13
_CHUNK_CHARACTERS = 2**18


@dataclass(frozen=True)
class NgramScorer(ArrayScorer):
    """Each vocabulary has its scales, and a block of the head's rows. It runs on the CPU."""

    vocabularies: Sequence[Vocabulary]
    scales: Sequence[np.ndarray]
    head: ArrayHead

    @property
    def kind(self) -> str:
        return "ngram-sparse" if self.head.sparse else "ngram"

    @cached_property
    def _weigher(self) -> Weigher:
        return Weigher(self.vocabularies, self.scales)

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        texts, head, weigher = [normalize(text) for text in texts], self.head, self._weigher
        scores, start = np.empty((len(texts), len(head.bias)), np.float32), 0
        scores[:] = head.bias
        if len(texts) <= _FEW_TEXTS and sum(map(len, texts)) <= _FEW_CHARACTERS:
            for row, text in zip(scores, texts, strict=True):
                for columns, values, length in weigher.one(text):
                    row += head.one(columns, values) / length
            return scores
        for part in chunks(texts, _CHUNK_CHARACTERS):
            for columns, values, length in weigher.many(part):
                scores[start : start + len(part)] += head.many(columns, values) / length
            start += len(part)
        return scores

    def explain(self, text: str, class_index: int, k: int) -> list[tuple[str, float]]:
        """Return up to k n-grams that lift a class's logit most above the mean, and how far.

        A word and the character n-grams that spell it count as one.
        """
        text = normalize(text)
        names, totals = self._names(text), defaultdict[str, float](float)
        for columns, values, length in self._weigher.one(text):
            weights = per_class(self.head.rows(columns))
            lifts = values / length * (weights[:, class_index] - weights.mean(axis=1))
            for column, lift in zip(columns.tolist(), lifts.tolist(), strict=True):
                totals[names[column]] += lift
        helpful = [(name, lift) for name, lift in totals.items() if name and lift > 0]
        return sorted(helpful, key=lambda item: -item[1])[:k]

    def to_parts(self) -> Parts:
        arrays = self.head.to_arrays()
        for vocabulary, scales in zip(self.vocabularies, self.scales, strict=True):
            arrays[f"{vocabulary.unit}.keys"] = vocabulary.keys.view(np.int64)
            arrays[f"{vocabulary.unit}.scales"] = scales
        blocks = [{"unit": each.unit, "longest": each.longest} for each in self.vocabularies]
        return Parts({"blocks": blocks}, arrays)

    @classmethod
    def from_parts(cls, parts: Parts, device: str) -> Self:
        arrays, vocabularies, scales = parts.arrays, [], []
        for block in parts.config["blocks"]:
            if (unit := block["unit"]) not in ("word", "character"):
                raise ValueError("a unit must be word or character")
            keys = arrays[f"{unit}.keys"].view(np.uint64)
            vocabularies.append(Vocabulary(unit, block["longest"], keys))
            scales.append(arrays[f"{unit}.scales"])
        head = ArrayHead.from_arrays(arrays)
        scorer = cls(vocabularies, scales, head)
        if head.weight.shape != (scorer._weigher.width, *head.bias.shape) or head.bias.ndim != 1:
            raise ValueError("the weights do not fit the n-grams and the labels")
        return scorer

    def _names(self, text: str) -> dict[int, str]:
        """Spell the known n-grams of a text, by column. The model itself holds only their keys."""
        names, offset = {}, 0
        for vocabulary in self.vocabularies:
            for spans in cut([text], vocabulary.unit, vocabulary.longest):
                for index, column in zip(*vocabulary.find(spans.keys), strict=True):
                    names[offset + column] = text[spans.starts[index] : spans.stops[index]].strip()
            offset += len(vocabulary.keys)
        return names
