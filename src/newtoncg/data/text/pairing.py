"""Two texts that travel as one string, so that splits and checkpoints need not know of pairs."""

from collections.abc import Sequence

_JOINT = "\0"  # No clean text holds one.


def join_pair(first: str, second: str) -> str:
    """Join two clean texts."""
    return f"{first}{_JOINT}{second}"


def is_pair(text: str) -> bool:
    return _JOINT in text


def sides(pairs: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return all the first texts and all the second. A lone text has an empty second."""
    parts = [pair.partition(_JOINT) for pair in pairs]
    return [part[0] for part in parts], [part[2] for part in parts]


def as_given(texts: Sequence[str]) -> list:
    """Return texts and pairs as a model's `predict` takes them."""
    return [text.split(_JOINT) if is_pair(text) else text for text in texts]


def shown(text: str) -> str:
    """Return a text or a pair as reports print it."""
    return text.replace(_JOINT, " || ")
