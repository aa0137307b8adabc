"""The features of a word in its sentence, for a linear model.

A template looks at the words at some offsets, and each distinct sight is described only once. So
features come as two sparse factors, words × sights and sights × features, which are together far
smaller than their product. Saved models store the features' names: none may change its meaning.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from newtoncg.data.tagged import words

_LONGEST = 40  # The characters of a word that its n-grams and outline come from.
_MANY_WORDS = 20_000
_shape = lru_cache(2**16)(words.shape)


def _itself(word: str) -> list[str]:
    marked = f"<{word[:_LONGEST].lower()}>"
    grams = (marked[i : i + n] for n in (2, 3, 4, 5) for i in range(len(marked) - n + 1))
    outline = words.outline(word[:_LONGEST])
    return ["", f"={word}", f"o{outline}", *_far(word), *(f"g{g}" for g in dict.fromkeys(grams))]


def _near(word: str) -> list[str]:
    lower = word.lower()
    return [*_far(word), f"<{lower[:4]}", *(f">{n}{lower[-n:]}" for n in (2, 3, 4))]


def _far(word: str) -> list[str]:
    return [f"w{word.lower()}", f"s{_shape(word)}"]


def _pair(first: str, second: str) -> list[str]:
    one, two = first.lower(), second.lower()
    return [f"w{one} {two}", f"a{one} {_shape(second)}", f"b{_shape(first)} {two}"]


def _shapes(*three: str) -> list[str]:
    return [" ".join(map(_shape, three))]


_TEMPLATES: dict[tuple[int, ...], Callable[..., list[str]]] = {
    (0,): _itself,
    (-1,): _near,
    (1,): _near,
    (-2,): _far,
    (2,): _far,
    (-1, 0): _pair,
    (0, 1): _pair,
    (-1, 0, 1): _shapes,
}


class Factors(NamedTuple):
    """Their product has a row for each word and a column for each feature."""

    sights: sparse.csr_array
    features: sparse.csr_array


def learn_features(sentences: Sequence[Sequence[str]], most: int) -> tuple[list[str], Factors]:
    """Return the names of the `most` commonest features, and the sentences described by them.

    Among many words, the features that occur once are half of all and add nothing, so they go.
    """
    index: dict[str, int] = defaultdict(count().__next__)
    sights, features = find_features(sentences, index)
    counts = features.T @ sights.sum(0)
    if sights.shape[0] >= _MANY_WORDS:
        most = min(most, int((counts > 1).sum()))
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    names = list(index)
    return [names[column] for column in kept], Factors(sights, features[:, kept])


def find_features(sentences: Sequence[Sequence[str]], index: Mapping[str, int]) -> Factors:
    """Describe the sentences by the features in `index`. A `defaultdict` takes in new ones."""
    column_of = index.__getitem__ if isinstance(index, defaultdict) else index.get
    reach = max(map(abs, chain(*_TEMPLATES)))
    margin = [""] * reach
    numbers = defaultdict(count(1).__next__, {"": 0})
    text = chain(margin, *(chain(sentence, margin) for sentence in sentences))
    ids = np.fromiter(map(numbers.__getitem__, text), np.int64)
    spelled, places = np.array(list(numbers), object), np.flatnonzero(ids)

    seen, columns, ends = [], list[int](), [0]
    for offsets, describe in _TEMPLATES.items():
        sights = np.zeros_like(places)
        for offset in offsets:
            keys = sights * len(spelled) + ids[places + offset]
            _, first, sights = np.unique(keys, return_index=True, return_inverse=True)
        seen.append(sights + len(ends) - 1)
        prefix = ",".join(map(str, offsets)) + ":"
        for sight in spelled[ids[places[first, None] + offsets]].tolist():
            found = (column_of(prefix + name) for name in describe(*sight))
            columns += (column for column in found if column is not None)
            ends.append(len(columns))
    rows = np.arange(len(places) + 1) * len(seen)
    return Factors(
        _ones(np.stack(seen, 1).ravel(), rows, len(ends) - 1), _ones(columns, ends, len(index))
    )


def _ones(columns: ArrayLike, ends: ArrayLike, width: int) -> sparse.csr_array:
    columns, ends = np.asarray(columns, np.int32), np.asarray(ends, np.int32)
    values = np.ones(len(columns), np.float32)
    return sparse.csr_array((values, columns, ends), shape=(len(ends) - 1, width))
