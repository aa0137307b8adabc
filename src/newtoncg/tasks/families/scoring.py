"""What the tasks share whose model is a scorer of texts or of pairs, with a meaning put on it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from newtoncg.data.text.cleaning import clean_text
from newtoncg.data.text.pairing import join_pair
from newtoncg.inference.scorers.scorer import Scorer, scores_of, takes_pairs
from newtoncg.inference.texts import as_pairs, as_strings

CHUNK = 4096  # Texts scored at once, so that working memory does not grow with their number.

Texts = Iterable[str] | Iterable[tuple[str, str]]


def prepared(scorer: Scorer, texts: Texts) -> list[str]:
    """Check and clean what a caller gave, as the readers of files do."""
    if takes_pairs(scorer):
        return [join_pair(*map(clean_text, pair)) for pair in as_pairs(texts)]
    return [clean_text(text) for text in as_strings(texts)]


def scores_in_chunks(scorer: Scorer, texts: Sequence[str]) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield which of the prepared texts were scored, and their scores in float64."""
    for start in range(0, len(texts), CHUNK):
        rows = slice(start, start + CHUNK)
        yield rows, scores_of(scorer, texts[rows])


def check_labels(labels: Any, count: int) -> None:
    """Catch slips in labels that people rename by hand."""
    names = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
    if not (names and len(set(labels)) == len(labels) == count):
        raise ValueError(f"the labels must be {count} different strings")
