"""Figures that show whether a file was read as its owner meant."""

from collections import Counter
from statistics import median_low
from typing import Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.pairs import Pairs
from newtoncg.data.text.pairing import shown


def summarise(examples: Examples, **about_labels: Any) -> dict[str, Any]:
    """Return counts of rows and repeats, the texts' lengths, and how they were read."""
    pairs = set(zip(examples.texts, examples.labels, strict=True))
    conflicts = sum(count > 1 for count in Counter(text for text, _ in pairs).values())
    figures = {**about_labels, "conflicts": conflicts, **_lengths(examples.texts)}
    return _summary(examples, figures, "text", "label")


def summarise_pairs(pairs: Pairs) -> dict[str, Any]:
    """Return the same for pairs, with each side's lengths."""
    figures = {"source": _lengths(pairs.sources), "target": _lengths(pairs.targets)}
    return _summary(pairs, figures, "source", "target")


def _summary(examples: Examples, figures: dict[str, Any], text: str, label: str) -> dict[str, Any]:
    first = zip(examples.lines[:5], examples.labels, map(shown, examples.texts), strict=False)
    return {
        "rows": len(examples),
        "skipped": len(examples.skipped),
        "repeats": len(examples) - len(set(examples.texts)),
        **figures,
        "layout": examples.layout,
        "skipped_rows": [row._asdict() for row in examples.skipped],
        "first_rows": [dict(zip(("line", label, text), row, strict=True)) for row in first],
    }


def _lengths(texts: list[str]) -> dict[str, dict[str, int]]:
    words = [len(text.split()) for text in texts]
    return {"characters": _spread(list(map(len, texts))), "words": _spread(words)}


def _spread(lengths: list[int]) -> dict[str, int]:
    lengths = sorted(lengths)
    return {
        "min": lengths[0],
        "median": median_low(lengths),
        "p95": lengths[len(lengths) * 95 // 100],
        "max": lengths[-1],
    }
