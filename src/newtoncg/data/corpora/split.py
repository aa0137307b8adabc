"""Choosing the rows to use, and those to validate on, such that no text is on both sides."""

import math
import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.text.documents import PASSAGE, Documents, Passage
from newtoncg.data.text.pairing import is_pair, join_pair, sides

_FEW_ROWS = 10  # A group of no more is never too large to hold out.
_FEWEST_PASSAGES, _SHORTEST_PASSAGE = 200, 32
_MOST_HELD = 500  # passages, which is about a megabyte
_SHORTEST_LINE = 24  # Shorter ones, such as a speaker's name, repeat in any text.
_MOST_SHORT = 0.25  # If they have more of the bytes, they are texts of their own,
_FEWEST_SHORT = 30  # unless so few of them differ that training could spare none.


def plain(text: str) -> str:
    """Return the form in which copies of a text are equal, whatever their case and spacing."""
    return " ".join(text.casefold().split())


def sample(count: int, limit: int | None, seed: int) -> Sequence[int]:
    """Return the numbers, in order, of at most `limit` of `count` rows, drawn at random."""
    if limit is None or limit >= count:
        return range(count)
    return sorted(random.Random(seed).sample(range(count), limit))


def hold_out(
    texts: Sequence[str], labels: Sequence[Any], share: float, seed: int, neighbours: int = 1
) -> set[int]:
    """Return the numbers of the rows to validate on: about `share` of each class's texts.

    A label is a class, a tuple of classes of which the rarest counts, or else has no class. Every
    class keeps a row to train on. Runs of so many `neighbours` stay together, if any can be spared.
    """
    runs = defaultdict[int, list[int]](list)
    for rows in _groups(texts, labels):
        runs[rows[0] // neighbours] += rows
    groups = [sorted(rows) for rows in runs.values()]
    random.Random(seed).shuffle(groups)
    counts = Counter(chain.from_iterable(label for label in labels if isinstance(label, tuple)))

    trained: set[str] = set()
    spare = defaultdict(list)
    for rows in groups:
        several = (labels[row] for row in rows[::-1] if isinstance(labels[row], tuple))
        rarest = min(chain.from_iterable(several), key=counts.__getitem__, default="")
        classes = [labels[row] if isinstance(labels[row], str) else rarest for row in rows]
        if trained.issuperset(classes) and 2 * len(rows) <= len(texts):
            spare[classes[0]].append(rows)
        trained.update(classes)

    held: list[list[int]] = []
    due = 0.0  # Carried from class to class, so that many small ones do not all round down.
    for candidates in spare.values():
        due += share * (len(candidates) + 1)
        held += candidates[: round(due) - len(held)]
    if neighbours > 1 and not spare:
        return hold_out(texts, labels, share, seed)
    if spare and not held:
        held = max(spare.values(), key=len)[:1]
    return {row for rows in held for row in rows}


def deal(
    texts: Sequence[str], labels: Sequence[Any], folds: int, *, classes: bool
) -> list[list[int]]:
    """Return the numbers of the rows in each of at most so many folds, with labels spread evenly.

    The folds follow from the rows' content, and not from their order or a seed. If the labels are
    `classes`, the only text of one is in no fold.
    """
    groups = [rows for rows in _groups(texts, labels) if 2 * len(rows) <= len(texts)]
    if classes:
        sizes = Counter(label for rows in groups for label in {labels[row] for row in rows})
        groups = [rows for rows in groups if all(sizes[labels[row]] > 1 for row in rows)]

    def place(rows: list[int]) -> tuple[Any, int]:
        text = min(plain(texts[row]) for row in rows)
        return min(labels[row] for row in rows), zlib.crc32(text.encode(errors="replace"))

    groups.sort(key=place)
    return [list(chain(*groups[fold::folds])) for fold in range(min(folds, len(groups)))]


def among(texts: Sequence[str], others: Sequence[str]) -> list[bool]:
    """Say of each text, or pair, whether it has a text that the `others` have too."""
    known = set(map(plain, chain(*sides(others)))) - {""}
    return [not known.isdisjoint(map(plain, row)) for row in zip(*sides(texts), strict=True)]


def apart_from(texts: Sequence[str], rows: Sequence[int], held: Iterable[int]) -> list[int]:
    """Drop the pairs that still share a text with `held` ones, unless that is most of them."""
    if not is_pair(texts[0]):
        return list(rows)
    shared = among([texts[row] for row in rows], [texts[row] for row in held])
    kept = [row for row, shares in zip(rows, shared, strict=True) if not shares]
    return kept if 2 * len(kept) >= len(rows) else list(rows)


def split_matches(rows: Examples, share: float, seed: int) -> tuple[Examples, Examples]:
    """Divide queries, whose labels are their text and any wrong ones, with no text on both sides.

    A wrong text of the other side is dropped. To validate takes two texts, or else none are held.
    """

    def without(side: Examples, others: Iterable[str]) -> Examples:
        keys = {*map(plain, others)}
        labels = [(t, *(w for w in wrong if plain(w) not in keys)) for t, *wrong in side.labels]
        return replace(side, labels=labels)

    pairs = list(map(join_pair, rows.texts, right := [texts[0] for texts in rows.labels]))
    spared = hold_out(pairs, [None] * len(rows), max(share, min(2 / len({*right}), 0.5)), seed)
    kept = apart_from(pairs, [row for row in range(len(rows)) if row not in spared], spared)
    trained = {plain(text) for row in kept for text in (rows.texts[row], right[row])}
    clear = (n for n in sorted(spared) if not trained & {plain(rows.texts[n]), plain(right[n])})
    held = without(rows.select(clear), trained)
    train = without(rows.select(kept), chain(held.texts, *held.labels))
    enough = all(len({*map(plain, chain(*side.labels))}) > 1 for side in (train, held))
    return (train, held) if enough else (rows, rows.select([]))


def _groups(texts: Sequence[str], labels: Sequence[Any]) -> list[list[int]]:
    """Gather the rows that share a text, on either side of a pair or by way of other pairs.

    Where that links most pairs, only the side that tells most of the label links them, or at worst
    only both texts together. `apart_from` then drops the pairs that bridge a split.
    """
    firsts, seconds = (list(map(plain, side)) for side in sides(texts))
    if not (texts and is_pair(texts[0])):
        return _linked(firsts, firsts)
    groups, most = _linked(firsts, seconds), max(len(texts) / 5, _FEW_ROWS)
    if sum(len(rows) for rows in groups if len(rows) <= most) >= len(texts) / 2:
        return groups

    def labels_a_text(side: list[str]) -> tuple[float, int]:
        return len({*zip(side, map(repr, labels), strict=True)}) / len({*side}), len({*side})

    both = list(map(frozenset, zip(firsts, seconds, strict=True)))
    groups = _linked(min(firsts, seconds, key=labels_a_text), both)
    return groups if 2 * max(map(len, groups)) <= len(texts) else _linked(both, both)


def _linked(firsts: Sequence[Hashable], seconds: Sequence[Hashable]) -> list[list[int]]:
    """Return the rows in each connected part of the graph whose edges they are."""
    root, groups = (lambda text: text), defaultdict(list)
    if firsts is not seconds:
        from scipy.cluster.hierarchy import DisjointSet  # Slow to load.

        parts = DisjointSet([*firsts, *seconds])
        for edge in zip(firsts, seconds, strict=True):
            parts.merge(*edge)
        root = parts.__getitem__
    for row, first in enumerate(firsts):
        groups[root(first)].append(row)
    return list(groups.values())


class PassageSplit:
    """The split of running text, which is read as a stream and never held.

    Passages are spared at even distances, so that both sides have every part of the text. A line
    takes its copies along. Where that is more than the share allows, the commonest stay behind.
    """

    def __init__(self, documents: Documents, limit: int | None, share: float, seed: int) -> None:
        self._documents = documents
        self._length = min(max(documents.size // _FEWEST_PASSAGES, _SHORTEST_PASSAGE), PASSAGE)
        total, short, seen = 0, 0, set[str]()
        for lines, _ in _passages(documents, self._length):
            total += 1
            brief = [line.strip() for line in lines if len(line) <= _SHORTEST_LINE]
            short += sum(len(line.encode()) for line in brief)
            seen.update(brief if len(seen) < _FEWEST_SHORT else ())
        listing = short > _MOST_SHORT * documents.size and len(seen) >= _FEWEST_SHORT
        self._shortest = 1 if listing else _SHORTEST_LINE
        used = sample(total, limit, seed)
        self._used = used if isinstance(used, range) else set(used)
        self.size = documents.size * len(used) / total
        count = min(math.ceil(share * len(used)), len(used) - 1, _MOST_HELD)
        (first,) = sample(len(used), 1, seed)
        spread = {used[(first + i * len(used) // count) % len(used)] for i in range(count)}
        copies = {key: 0 for lines, _ in self._numbered(spread) for key in self._keys(lines)}
        trained = False
        for lines, _ in self._numbered(self._used if copies else ()):
            trained |= not copies.keys() >= (keys := set(self._keys(lines)))
            copies.update({key: copies[key] + 1 for key in copies.keys() & keys})
        order = sorted(copies, key=copies.__getitem__)[: None if trained else -1]
        before = accumulate(map(copies.__getitem__, order), initial=0)
        self.held = {key for key, n in zip(order, before, strict=False) if n < len(copies)}

    def side(self, *, held: bool) -> Iterator[Passage]:
        """Yield the text to validate on, or that to train on."""
        for lines, opens in self._numbered(self._used):
            pairs = zip(lines, self._keys(lines), strict=True)
            if own := "".join(line for line, key in pairs if (key in self.held) == held):
                yield Passage(own, opens)

    def count_shared(self, other: Documents) -> int:
        """Count the lines of another text that the training text has too."""
        theirs, ours = (_passages(each, PASSAGE) for each in (other, self._documents))
        lines = Counter(key for each, _ in theirs for key in set(self._keys(each)))
        return sum(lines.pop(key, 0) for each, _ in ours for key in self._keys(each))

    def _numbered(self, numbers: Any) -> Iterable[tuple[list[str], bool]]:
        passages = enumerate(_passages(self._documents, self._length) if numbers else ())
        return (passage for number, passage in passages if number in numbers)

    def _keys(self, lines: list[str]) -> list[str]:
        """Return what a copy of each line is known by. A short one goes with its whole passage."""
        keys = list(map(plain, lines))
        whole = " ".join(keys)
        return [key if len(key) >= self._shortest else whole for key in keys]


def _passages(documents: Documents, most: int) -> Iterator[tuple[list[str], bool]]:
    """Yield runs of lines, and whether each opens a document. Copies of a line are cut alike.

    A piece starts with the white space before it, as a token does.
    """
    piece = re.compile(rf"\s{{0,99}}(?:.{{0,{most}}}\S(?!\S)|.{{1,{most}}})(?:\n+\Z)?|\n")
    for text, opens in documents.passages(1 << 20):
        lines, size = list[str](), 0
        for line in piece.findall(text):
            if lines and size + len(line) > most:
                yield lines, opens
                lines, size, opens = [], 0, False
            lines.append(line)
            size += len(line)
        yield lines, opens
