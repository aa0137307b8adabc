"""The texts that a caller hands to a model."""

from collections.abc import Iterable


def as_strings(texts: Iterable[str]) -> list[str]:
    """Refuse what would be answered by mistake: a string's letters or a table's column names."""
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise TypeError(f"expected a list of strings, not one {type(texts).__name__}")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"expected a list of strings, but item {index} is {text!r}")
    return texts
