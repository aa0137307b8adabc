"""Cells that hold any number of labels: lists, joined names, and rows of 0 and 1."""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from newtoncg.data.names import FASTTEXT_PREFIX
from newtoncg.data.schema.labels import label_key
from newtoncg.data.tables.rows import as_text
from newtoncg.data.text.cleaning import clean_text

_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)|\{(.*)\}|set\(\)", re.DOTALL)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_BITS = re.compile(r"[01](\.0*)?([\s,;|]+[01](\.0*)?)+")
_TRUTHS = {"true": "1", "false": "0"}

# From the least likely to stand inside a name to the most. `C#` and `#tag` are names.
_SEPARATORS = {
    "|": re.compile(r"\|"),
    ";": re.compile(";"),
    ",": re.compile(r",(?=\S)"),
    "#": re.compile(r"(?<=[^\s,])#(?=[^\s,])"),
    ", ": re.compile(",|[\r\n]+"),
}
_MISSING = re.compile(r"^(nan|NaN|NULL|\\N)$")  # How programs write an empty cell.
_SPACE = re.compile(r"\s+")


def listed(cell: Any) -> list[str] | None:
    """Return the items of a list, or of text that spells one as JSON, Python or fastText do."""
    if isinstance(cell, list):
        return [item for value in cell if (item := clean_text(as_text(value)))]
    text = clean_text(as_text(cell))
    if text.startswith(FASTTEXT_PREFIX):
        return [item for part in text.split(FASTTEXT_PREFIX) if (item := part.strip(" ,;"))]
    if not (match := _BRACKETED.fullmatch(text)):
        return None
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), list):
            return listed(value)
    inner = "".join(filter(None, match.groups()))
    if inner.lstrip().startswith(("'", '"')):
        return listed([single or double for single, double in _QUOTED.findall(inner)])
    numbers = not re.search(r"[^\d\s.]", inner)  # NumPy prints no commas.
    return listed(inner.split() if numbers else inner.split(","))


def hot_positions(cells: Sequence[Any]) -> list[list[str]] | None:
    """If the cells are equally long rows of 0 and 1, return where each has its ones, from 0."""
    found, width = [], None
    for cell in cells:
        items = listed(cell)
        text = as_text(cell) if items is None else " ".join(_TRUTHS.get(i, i) for i in items)
        bits = re.findall(r"([01])(?:\.0*)?", text)
        if text.strip() and not (_BITS.fullmatch(text.strip()) and width in (None, len(bits))):
            return None
        width = len(bits) or width
        found.append([str(position) for position, bit in enumerate(bits) if bit == "1"])
    # With nothing but zeros after the first, these are numbers with a decimal comma.
    numbers = width == 2 and all(listed(cell) is None for cell in cells) and ["1"] not in found
    return found if width and not numbers else None


def split_labels(cells: Sequence[Any], known: Collection[str]) -> tuple[list[list[str]], list[str]]:
    """Return each cell's labels, and the separators that were found between them.

    The first separator in use always splits. Any other, and at last a space, splits only into
    labels that also stand alone, so `Food, Drink|Travel` is two. `known` labels and the items of
    a list are never split.
    """
    if (hot := hot_positions(cells)) is not None:
        return hot, []
    lists = [listed(cell) for cell in cells]
    texts = [_MISSING.sub("", clean_text(as_text(cell))) for cell in cells]
    parts = {text: [text] for text, items in zip(texts, lists, strict=True) if items is None}
    whole, used = set(map(label_key, known)), list[str]()
    for name, separator in (*_SEPARATORS.items(), ("space", _SPACE)):
        if separator is _SPACE and (used or any(items is not None for items in lists)):
            break
        keys = {part: label_key(part) for each in parts.values() for part in each}
        alone, splits = whole.union(keys.values()), {}
        for part, key in keys.items():
            if key not in whole and separator.search(part):
                pieces = [piece.strip() for piece in separator.split(part) if piece.strip()]
                first = not used and separator is not _SPACE
                if first or alone.issuperset(map(label_key, pieces)):
                    splits[part] = pieces
        if splits:
            used.append(name)
            parts = {t: [p for q in each for p in splits.get(q, [q])] for t, each in parts.items()}
    found = (parts[t] if items is None else items for t, items in zip(texts, lists, strict=True))
    return [[label for label in labels if label] for labels in found], used
