"""Figures that show whether a file was read as its owner meant."""

from collections import Counter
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


def summarise_pairs(pairs: Pairs, sides: tuple[str, str] = ("source", "target")) -> dict[str, Any]:
    """Return the same for pairs, with each side's lengths."""
    figures = {sides[0]: _lengths(pairs.sources), sides[1]: _lengths(pairs.targets)}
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
    sizes = {"characters": sorted(map(len, texts)), "words": sorted(len(t.split()) for t in texts)}
    last, p95 = len(texts) - 1, len(texts) * 95 // 100
    ranks = {"min": 0, "median": last // 2, "p95": p95, "max": last}
    return {unit: {name: its[rank] for name, rank in ranks.items()} for unit, its in sizes.items()}
