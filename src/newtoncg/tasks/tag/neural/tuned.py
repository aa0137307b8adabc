"""Scoring words with a fine-tuned encoder, which reads each word's state at its first subword."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch

from newtoncg.data.tagged.subwords import SPECIAL, windows
from newtoncg.data.text.batches import pad, sorted_batches
from newtoncg.inference.scorers.tuned import Tuned


class TunedWordScorer(Tuned):
    """A row is a window, as (time, 3): each token's id, its segment, and 1 if it starts a word."""

    kind: ClassVar[str] = "tuned"
    auto_class: ClassVar[str] = "AutoModelForTokenClassification"

    @property
    def transitions(self) -> torch.Tensor:
        return torch.zeros(2 * [self.network.output.out_features])

    def scores(self, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
        return self.scores_of(self.encode(sentences))

    def encode(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        rows = []
        for ids, words in windows(self.tokenizer, sentences, self.max_length):
            starts = (np.diff(words, prepend=SPECIAL) != 0) & (np.array(words) != SPECIAL)
            rows.append(np.column_stack([ids, np.zeros_like(ids), starts]))
        return rows

    def align(self, rows: Sequence[np.ndarray], targets: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return a target for each token of the rows, which is -1 unless it starts a word."""
        starts = np.concatenate(rows)[:, 2] == 1
        aligned = np.full(len(starts), -1)
        aligned[starts] = np.concatenate(targets)
        return np.split(aligned, np.cumsum([len(row) for row in rows[:-1]], dtype=int))

    def logits(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        """Return (rows, time, states), on the network's device."""
        return self.network(*pad(rows, self.network.inner.device))

    @torch.no_grad()
    def scores_of(self, rows: Sequence[np.ndarray]) -> torch.Tensor:
        """Return each word's log-probabilities, without dropout."""
        self.network.eval()
        scores = {}
        for batch in sorted_batches(rows):
            logits = self.logits([rows[index] for index in batch]).log_softmax(-1).cpu()
            for index, each in zip(batch, logits, strict=True):
                scores[index] = each[np.flatnonzero(rows[index][:, 2])]
        return torch.cat([scores[index] for index in range(len(rows))])
