"""Label cells → classes: one spelling for each, and no set of labels taken for one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal

from newtoncg.data.names import FASTTEXT_PREFIX

_FLOAT = re.compile(r"-?\d{1,15}(\.\d{1,20}([eE][-+]?\d\d?)?|[eE][-+]\d\d?)")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u2013\u2014", "''--")
_LIST = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)


def _tidy(label: str) -> str:
    """Return a label without what programs add to it: padding, `__label__`, the `.0` of `1.0`."""
    label = " ".join(unicodedata.normalize("NFC", label).split())
    label = label.removeprefix(FASTTEXT_PREFIX) or label
    if _FLOAT.fullmatch(label) and Decimal(label) == int(Decimal(label)):
        return str(int(Decimal(label)))
    return label


def label_key(label: str) -> str:
    """Return what all spellings of one label share."""
    key = _tidy(unicodedata.normalize("NFKC", label)).casefold().translate(_PLAIN_PUNCTUATION)
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def no_gold(labels: Collection[str], known_labels: Sequence[str]) -> set[str]:
    """Return the spellings of -1 beside 0, 1 and 2, or of `-` beside words: they mean no label."""
    keys = {label: label_key(label) for label in (*labels, *known_labels) if label}
    others = set(keys.values()) - {"-1", "-"}
    numbers = all(map(str.isdecimal, others)) and not others <= {"0", "1"}
    words = len(others) > 1 and all(any(map(str.isalpha, key)) for key in others)
    mark = "-1" if numbers else "-" if words else None
    return {label for label in keys if keys[label] == mark and mark not in known_labels}


def spellings(counts: Counter[str], known_labels: Sequence[str]) -> dict[str, str]:
    """Map each spelling to its class: the known label that it means, else its commonest form."""
    classes = {label_key(label): label for label in known_labels}
    for label, _ in counts.most_common():
        classes.setdefault(label_key(label), _tidy(label))
    exact = set(known_labels)
    return {label: label if label in exact else classes[label_key(label)] for label in counts}


def find_label_set(labels: Counter[str], known_labels: Collection[str]) -> str | None:
    """Return a label that is really several, such as `a|b` or `['a', 'b']`.

    `Food, Drink` and `Sci/Tech` are ordinary names, so a label counts as several only if its parts
    also occur apart: alone, or in another combination. `Science Fiction` is a name too, even beside
    `Science` and `Fiction`, so words need more: see `_is_compound`.
    """
    keys = {label_key(label): label for label in labels if label not in known_labels}
    alone = {*keys, *map(label_key, known_labels)}
    listed = {key: re.split(r"\s*[,;|]\s*|(?<=\S)#(?=\S)", key) for key in alone}
    # A path such as `Bill|Refund` shares its first part with others, but has no other in common.
    later = Counter(part for parts in listed.values() for part in parts[1:])
    first = {parts[0] for parts in listed.values()}
    path = any("#" in key for key in keys)  # `food#price` and `drinks#price` are paths too.
    free = alone | {part for part, n in later.items() if (n > 1 and not path) or part in first}
    worded = {key: re.split(r"\s*[\s/+&]\s*", key) for key in keys}
    combined = {key for key, words in worded.items() if len({*words}) > 1 and alone >= {*words}}
    for key, label in keys.items():
        parts = listed[key]
        if (
            FASTTEXT_PREFIX in key[1:]
            or (_LIST.fullmatch(key) and (len(parts) > 1 or "' '" in key))
            or (len(parts) > 1 and all(parts) and free.intersection(parts))
            or (key in combined and not _is_compound(label, labels, len(combined) / len(keys)))
        ):
            return label
    return None


def _is_compound(label: str, counts: Counter[str], combined_share: float) -> bool:
    """Whether a label made of other labels' words is a class of its own.

    Labels that are combined make many combinations, or rare ones. A compound is one of few, and
    is either in use as the other classes are, or capitalised as a title.
    """
    usual = counts[label] > 1 or label.istitle()
    return combined_share <= 1 / 3 and usual and not re.search("[/+&]", label)
