"""Scoring words with a fine-tuned encoder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import torch
from tokenizers import normalizers

from newtoncg.data.tagged.subwords import SPECIAL, word_by_word
from newtoncg.data.tagged.words import QUOTES
from newtoncg.data.text.batches import pad
from newtoncg.inference.exporting import Export
from newtoncg.inference.readers import subwords
from newtoncg.inference.scorers.tuned import Tuned, normalize_first
from newtoncg.tasks.tag.neural.scorer import FIRST, LATER, WindowScorer


class TunedWordScorer(Tuned, WindowScorer):
    """A token is its id, its segment and its place.

    Where no prefix such as `##` marks a word's later subwords, the stock pipeline cannot tell them
    from punctuation. So they learn to go on with their word's entity, and it need not tell.
    """

    kind: ClassVar[str] = "tuned"
    auto_class: ClassVar[str] = "AutoModelForTokenClassification"
    reader = staticmethod(partial(subwords, lower_case=False))

    @property
    def _tags_subwords(self) -> bool:
        return self.whole and not getattr(self.tokenizer.model, "continuing_subword_prefix", None)

    def word_by_word(self, straightens: bool = True) -> Self:
        """Its tokenizer cuts and straightens as a tagger does, so that an exported one does too."""
        tokenizer = word_by_word(self.tokenizer)
        if straightens:
            normalize_first(tokenizer, *(normalizers.Replace(*pair) for pair in QUOTES.items()))
        return replace(self, tokenizer=tokenizer)

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        rows, later = [], LATER * self._tags_subwords
        for ids, words in self.reader(self.tokenizer, sentences):
            places = np.where(np.diff(words, prepend=SPECIAL), FIRST, later)
            places[np.array(words) == SPECIAL] = 0
            rows.append(np.column_stack([ids, np.zeros_like(ids), places]))
        return rows

    def places(self, row: np.ndarray) -> np.ndarray:
        return row[:, 2]

    def logits(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        return self.network(*pad(rows, self.network.inner.device))

    def export(self, states: list[str]) -> Export:
        """The pipeline knows only B- and I-, so two states share each of those names."""
        labels = [{"S": "B", "E": "I"}.get(name[0], name[0]) + name[1:] for name in states]
        arguments = f"aggregation_strategy='{'simple' if self._tags_subwords else 'first'}'"
        line = f"transformers.pipeline('token-classification', FOLDER)(text, {arguments})"
        tuned = self if self.whole else self.word_by_word(straightens=False)
        return Export(tuned, [line], labels, {"states": states})
