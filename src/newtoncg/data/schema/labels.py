"""Label cells → classes: one spelling for each, and no set of labels taken for one."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.limits import MAX_CLASSES
from newtoncg.data.names import FASTTEXT_PREFIX
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError

_FLOAT = re.compile(r"-?\d{1,15}(\.\d{1,20}([eE][-+]?\d\d?)?|[eE][-+]\d\d?)")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u2013\u2014", "''--")
_LIST = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)


def settle_labels(examples: Examples, options: ReadOptions, known_labels: Sequence[str]) -> None:
    """Give each class one spelling, in place, and refuse labels that are not single classes."""
    counts = Counter(examples.labels)
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"{examples.source} has {len(counts):,} different labels; the limit is {MAX_CLASSES:,} "
            "classes. If the wrong column was taken, choose another with --label-column."
        )
    if options.literal_labels:
        return
    if several := _find_label_set(counts, set(known_labels)):
        line = examples.lines[examples.labels.index(several)]
        raise several_labels(examples.place(line), several, guessed=True)
    classes = _spellings(counts, known_labels)
    examples.labels[:] = [classes[label] for label in examples.labels]
    examples.layout["respelled"] = {old: new for old, new in classes.items() if old != new}


def several_labels(place: str, labels: object, *, guessed: bool = False) -> InputError:
    """Return the error for a text with more than one label."""
    override = " If this is one label, pass --literal-labels." if guessed else ""
    return InputError(
        f"{place}: several labels on one text ({repr(labels)[:100]}). Multi-label data is not "
        f"supported: keep one label for each text.{override}"
    )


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


def _spellings(counts: Counter[str], known_labels: Sequence[str]) -> dict[str, str]:
    """Map each spelling to its class: the known label that it means, else its commonest form."""
    classes = {label_key(label): label for label in known_labels}
    for label, _ in counts.most_common():
        classes.setdefault(label_key(label), _tidy(label))
    exact = set(known_labels)
    return {label: label if label in exact else classes[label_key(label)] for label in counts}


def _find_label_set(labels: Iterable[str], known_labels: Collection[str]) -> str | None:
    """Return a label that is really several, such as `a|b` or `['a', 'b']`.

    `Food, Drink` and `Sci/Tech` are ordinary names, so a label counts as several only if its parts
    also occur apart: alone, or in another combination.
    """
    keys = {label_key(label): label for label in labels if label not in known_labels}
    alone = {*keys, *map(label_key, known_labels)}
    listed = {key: re.split(r"\s*[,;|]\s*", key) for key in alone}
    # A path such as `Bill|Refund` shares its first part with others, but has no other in common.
    later = Counter(part for parts in listed.values() for part in parts[1:])
    first = {parts[0] for parts in listed.values()}
    free = alone | {part for part, count in later.items() if count > 1 or part in first}
    for key, label in keys.items():
        parts, words = listed[key], re.split(r"\s*[\s/+&]\s*", key)
        if (
            FASTTEXT_PREFIX in key[1:]
            or (_LIST.fullmatch(key) and (len(parts) > 1 or "' '" in key))
            or (len(parts) > 1 and all(parts) and free.intersection(parts))
            or (len(set(words)) > 1 and alone.issuperset(words))
        ):
            return label
    return None
