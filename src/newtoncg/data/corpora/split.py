"""Choosing the rows to use, and those to validate on."""

import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from newtoncg.data.text.pairing import is_pair, sides

_ENOUGH_GROUPS = 200


def sample(count: int, limit: int | None, seed: int) -> Sequence[int]:
    """Return the numbers, in order, of at most `limit` of `count` rows, drawn at random."""
    if limit is None or limit >= count:
        return range(count)
    return sorted(random.Random(seed).sample(range(count), limit))


def hold_out(texts: Sequence[str], labels: Sequence[str], share: float, seed: int) -> set[int]:
    """Return the numbers of the rows to validate on: about `share` of each class's texts.

    All copies of a text land on one side, and every class keeps a row to train on. The result is
    empty only when those two rules leave no row to spare.
    """
    groups = list(_copies(texts).values())
    random.Random(seed).shuffle(groups)

    trained: set[str] = set()
    spare = defaultdict(list)
    for rows in groups:
        present = {labels[row] for row in rows}
        if present <= trained:
            spare[labels[rows[0]]].append(rows)
        trained |= present

    held: list[list[int]] = []
    due = 0.0  # Carried from class to class, so that many small ones do not all round down.
    for candidates in spare.values():
        due += share * (len(candidates) + 1)
        held += candidates[: round(due) - len(held)]
    if spare and not held:
        held = max(spare.values(), key=len)[:1]
    return {row for rows in held for row in rows}


def deal(
    texts: Sequence[str], labels: Sequence[Any], folds: int, *, classes: bool
) -> list[list[int]]:
    """Return the numbers of the rows in each of at most so many folds, with labels spread evenly.

    The folds follow from the rows' content, and not from their order or a seed. All copies of a
    text land in one fold. If the labels are `classes`, the only text of one is in no fold.
    """
    groups = _copies(texts)
    if classes:
        present = {text: {labels[row] for row in rows} for text, rows in groups.items()}
        sizes = Counter(label for each in present.values() for label in each)
        groups = {t: rows for t, rows in groups.items() if all(sizes[n] > 1 for n in present[t])}

    def place(text: str) -> tuple[Any, int]:
        return min(labels[row] for row in groups[text]), zlib.crc32(text.encode(errors="replace"))

    order = sorted(groups, key=place)
    dealt = (order[fold::folds] for fold in range(min(folds, len(order))))
    return [[row for text in fold for row in groups[text]] for fold in dealt]


def _copies(texts: Sequence[str]) -> dict[str, list[int]]:
    copies = defaultdict(list)
    for row, text in enumerate(_shared_sides(texts)):
        copies[plain(text)].append(row)
    return copies


def _shared_sides(texts: Sequence[str]) -> Sequence[str]:
    """Let pairs count as copies if they share the text that repeats more, such as a question.

    A model could learn such a text by heart. A few texts that all rows share are topics, though.
    """
    if not (texts and is_pair(texts[0])):
        return texts
    varied = [side for side in sides(texts) if len(set(side)) >= _ENOUGH_GROUPS]
    return min(varied, key=lambda side: len(set(side)), default=texts)


def plain(text: str) -> str:
    """Return the form in which copies of a text are equal, whatever their case and spacing."""
    return " ".join(text.casefold().split())
