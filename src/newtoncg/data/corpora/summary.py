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
    labels_by_text = Counter(text for text, _ in pairs)
    return {
        "rows": len(examples),
        "skipped": len(examples.skipped),
        **about_labels,
        "repeats": len(examples) - len(labels_by_text),
        "conflicts": sum(count > 1 for count in labels_by_text.values()),
        **_lengths(examples.texts),
        "layout": examples.layout,
        "skipped_rows": [row._asdict() for row in examples.skipped],
        "first_rows": [
            {"line": line, "label": label, "text": shown(text)}
            for line, label, text in zip(
                examples.lines[:5], examples.labels, examples.texts, strict=False
            )
        ],
    }


def summarise_pairs(pairs: Pairs) -> dict[str, Any]:
    """Return counts of pairs and repeats, each side's lengths, and how they were read."""
    return {
        "rows": len(pairs),
        "skipped": len(pairs.skipped),
        "repeats": len(pairs) - len(set(pairs.sources)),
        "source": _lengths(pairs.sources),
        "target": _lengths(pairs.targets),
        "layout": pairs.layout,
        "skipped_rows": [row._asdict() for row in pairs.skipped],
        "first_rows": [
            {"line": line, "source": source, "target": target}
            for line, source, target in zip(
                pairs.lines[:5], pairs.sources, pairs.targets, strict=False
            )
        ],
    }


def _lengths(texts: list[str]) -> dict[str, dict[str, int]]:
    return {
        "characters": _spread([len(text) for text in texts]),
        "words": _spread([len(text.split()) for text in texts]),
    }


def _spread(lengths: list[int]) -> dict[str, int]:
    lengths = sorted(lengths)
    return {
        "min": lengths[0],
        "median": median_low(lengths),
        "p95": lengths[len(lengths) * 95 // 100],
        "max": lengths[-1],
    }
