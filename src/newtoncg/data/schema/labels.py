"""Label cells: one spelling for each class, and lists, joined names or rows of 0 and 1 split."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from newtoncg.data.names import FASTTEXT_PREFIX
from newtoncg.data.tables.rows import as_text, cell_text

_FLOAT = re.compile(r"-?\d{1,15}(\.\d{1,20}([eE][-+]?\d\d?)?|[eE][-+]\d\d?)")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u2013\u2014", "''--")
_BRACKETED = re.compile(r"\[.*\]|\(.*\)|\{.*\}|set\(\)", re.DOTALL)
_BITS = re.compile(r"(-?1|0)(\.0*)?([\s,;|]+(-?1|0)(\.0*)?)+")
_MISSING = re.compile(r"^(nan|NaN|NULL|\\N)$")  # How programs write an empty cell.
# From the least likely to stand inside a name to the most. `C#` and `#tag` are names.
_SEPARATORS = {"|": r"\|", ";": ";", ",": r",(?=\S)", "#": r"(?<=[^\s,])#(?=[^\s,])"}
_SEPARATORS |= {", ": ",|[\r\n]+", "space": r"\s+"}


class Marked(list[str]):
    """The labels that a row marks. Of the `unknown` ones it says neither yes nor no."""

    unknown: Collection[str] = ()


def _tidy(label: str) -> str:
    """Return a label without what programs add to it: padding, `__label__`, the `.0` of `1.0`."""
    label = " ".join(unicodedata.normalize("NFC", label).split())
    label = label.removeprefix(FASTTEXT_PREFIX) or label
    whole = _FLOAT.fullmatch(label) and Decimal(label) == int(Decimal(label))
    return str(int(Decimal(label))) if whole else label


def label_key(label: str) -> str:
    """Return what all spellings of one label share."""
    key = _tidy(unicodedata.normalize("NFKC", label)).casefold().translate(_PLAIN_PUNCTUATION)
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def respellings(counts: Counter[str], known: Sequence[str] = ()) -> dict[str, str]:
    """Map each variant to its class: the known label that it means, else its commonest form."""
    classes, exact = {label_key(label): label for label in known}, set(known)
    for label, _ in counts.most_common():
        classes.setdefault(label_key(label), _tidy(label))
    return {
        old: new for old in counts if old not in exact and (new := classes[label_key(old)]) != old
    }


def no_gold(labels: Collection[str], known: Sequence[str]) -> set[str]:
    """Return the spellings of -1 and `-`, which mean no label beside 0, 1 and 2, or words."""
    keys = {label: label_key(label) for label in (*labels, *known) if label}
    others = set(keys.values()) - {"-1", "-"}
    numbers = all(map(str.isdecimal, others)) and not others <= {"0", "1"}
    words = len(others) > 1 and all(any(map(str.isalpha, key)) for key in others)
    marks = {"-1", "-"} if numbers or words else {"-"} if others == {"0", "1"} else set()
    return {label for label in keys if keys[label] in marks - {*known}}


def unpacked(cell: Any) -> Any:
    """Read a list or an object that a table holds as text, as JSON, Python or NumPy spell it."""
    if isinstance(cell, str) and _BRACKETED.fullmatch(cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        # NumPy prints no commas, and Python would join such strings up.
        text = cell if "', '" in cell else re.sub(r"'\s+'", "', '", cell)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return json.loads(json.dumps(ast.literal_eval(text), default=list))
    return cell


def listed(cell: Any) -> list[str] | None:
    """Return the items of a list, or of text that spells one in brackets or as fastText does."""
    if not isinstance(cell, list):
        if (text := cell_text(cell)).startswith(FASTTEXT_PREFIX):
            cell = [part.strip(" ,;") for part in text.split(FASTTEXT_PREFIX)]
        elif not _BRACKETED.fullmatch(text):
            return None
        elif not isinstance(cell := unpacked(text), list):
            cell = re.split("," if re.search(r"[^\d\s.]", text[1:-1]) else r"\s", text[1:-1])
    return list(filter(None, map(cell_text, cell)))


def hot_positions(cells: Sequence[Any]) -> list[Marked] | None:
    """If the cells are equally long rows of 0 and 1, return where each has its ones, from 0.

    A null or -1 is unknown at a position where some row has 0.
    """
    rows, width = [], None
    for cell in cells:
        if isinstance(given := unpacked(cell), list) and not all(map(as_text, given)):
            cell = [as_text(item) or "-1" * (item != "") for item in given]
        items = listed(cell)
        text = as_text(items).replace("true", "1").replace("false", "0") if items else ""
        text = as_text(cell).strip() if items is None else text
        bits = re.findall(r"(-?1|0)(?:\.0*)?", text)
        if text and not (_BITS.fullmatch(text) and width in (None, len(bits))):
            return None
        width = len(bits) or width
        rows.append([(str(position), bit) for position, bit in enumerate(bits)])
    found = [Marked(at for at, bit in row if bit == "1") for row in rows]
    with_zeros = {at for row in rows for at, bit in row if bit == "0"}
    for marked, row in zip(found, rows, strict=True):
        marked.unknown = [at for at, bit in row if bit == "-1" and at in with_zeros]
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
        return list(hot), []
    lists, texts = list(map(listed, cells)), [_MISSING.sub("", cell_text(cell)) for cell in cells]
    parts = {text: [text] for text, items in zip(texts, lists, strict=True) if items is None}
    whole, used = set(map(label_key, known)), list[str]()
    for name, separator in _SEPARATORS.items():
        if name == "space" and (used or any(items is not None for items in lists)):
            break
        keys = {part: label_key(part) for each in parts.values() for part in each}
        alone, splits = whole.union(keys.values()), {}
        for part in (p for p in keys if keys[p] not in whole and re.search(separator, p)):
            pieces = [piece.strip() for piece in re.split(separator, part) if piece.strip()]
            if (not used and name != "space") or alone.issuperset(map(label_key, pieces)):
                splits[part] = pieces
        used += [name] * bool(splits)
        parts = {t: [p for q in each for p in splits.get(q, [q])] for t, each in parts.items()}
    found = (parts[t] if items is None else items for t, items in zip(texts, lists, strict=True))
    return [list(filter(None, labels)) for labels in found], used


def find_label_set(counts: Counter[str], known: Collection[str]) -> str | None:
    """Return a label that may be several, such as `a|b` or `['a', 'b']`.

    `Food, Drink` is an ordinary name, and `Bill|Refund` a path, unless a part also occurs apart.
    `Science Fiction` is one even then, if it is in use and few labels are made of others' words.
    """
    keys = {label_key(label): label for label in counts if label not in known}
    alone = {*keys, *map(label_key, known)}
    parts = {key: re.split(r"\s*[,;|]\s*|(?<=\S)#(?=\S)", key) for key in alone}
    later = Counter(part for key in alone if "#" not in key for part in parts[key][1:])
    free = {each[0] for each in parts.values()} & {each[-1] for each in parts.values()}
    free |= {part for part, count in later.items() if count > 1}
    words = {key: set(re.split(r"\s*[\s/+&]\s*", key)) for key in keys}
    combined = {key for key in keys if len(words[key]) > 1 and alone >= words[key]}
    for key, label in keys.items():
        name = 3 * len(combined) <= len(keys) and counts[label] > 1 and not set("/+&") & set(key)
        joined = len(parts[key]) > 1 and all(parts[key]) and free.intersection(parts[key])
        if joined or (listed(label) or [])[1:] or (key in combined and not name):
            return label
    return None
