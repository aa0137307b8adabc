"""The texts that a caller hands to a model."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def as_strings(texts: Iterable[Any]) -> list[str]:
    """Refuse what would be answered by mistake: a string's letters or a table's column names."""
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise TypeError(f"expected a list of strings, not one {type(texts).__name__}")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"expected a list of strings, but item {index} is {text!r}")
    return texts


def as_pairs(pairs: Iterable[Any]) -> list[list[str]]:
    """Refuse anything but two strings for each item."""
    result = []
    for index, pair in enumerate(pairs):
        both = [] if isinstance(pair, str | dict | set) or not np.iterable(pair) else list(pair)
        if len(both) != 2 or not all(isinstance(text, str) for text in both):
            raise TypeError(
                f"the model takes (first, second) pairs of strings, but item {index} is {pair!r}"
            )
        result.append(both)
    return result
