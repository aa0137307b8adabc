"""Figures that show whether a file was read as its owner meant."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.text.pairing import shown


def summarise(examples: Examples, **about_labels: Any) -> dict[str, Any]:
    """Return counts of rows and repeats, the texts' lengths, and how they were read."""
    pairs = set(zip(examples.texts, examples.labels, strict=True))
    conflicts = sum(count > 1 for count in Counter(text for text, _ in pairs).values())
    figures = {**about_labels, "conflicts": conflicts, **_lengths(examples.texts)}
    return _summary(examples, figures, "text", "label")


def summarise_pairs(pairs: Examples, sides: tuple[str, str], **more: Any) -> dict[str, Any]:
    """Return the same for pairs, with each side's lengths."""
    figures = {sides[0]: _lengths(pairs.texts), sides[1]: _lengths(pairs.labels), **more}
    return _summary(pairs, figures, *sides)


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
    return {"characters": spread(map(len, texts)), "words": spread(len(t.split()) for t in texts)}


def spread(lengths: Iterable[int]) -> dict[str, int]:
    ordered = sorted(lengths)
    ranks = {
        "min": 0,
        "median": (len(ordered) - 1) // 2,
        "p95": len(ordered) * 95 // 100,
        "max": -1,
    }
    return {name: ordered[rank] for name, rank in ranks.items()}
