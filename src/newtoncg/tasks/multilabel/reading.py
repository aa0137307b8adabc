"""A table → texts with any number of labels each."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.labelled import read_labelled
from newtoncg.data.glimpse import Glimpse
from newtoncg.data.limits import check_classes
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.labels import hot_positions, listed, respellings, split_labels
from newtoncg.errors import InputError
from newtoncg.tasks.report import shorten

logger = logging.getLogger(__name__)


class LabelSet(tuple[str, ...]):
    """A row's labels, in order. Of the `unknown` ones, the row says neither yes nor no."""

    unknown: Collection[str] = ()


LabelSets = Examples[LabelSet]


def read_label_sets(source: str, options: ReadOptions, known: Sequence[str] = ()) -> LabelSets:
    """Read a file. `known` labels help to find their column, and decide how labels are spelled."""
    examples = read_labelled(source, options, "set of labels", known)
    found, examples.layout["labels_split_at"] = split_labels(examples.labels, known)
    marked = zip(examples.labels, found, strict=True)
    unknown = [getattr(cell, "unknown", getattr(own, "unknown", ())) for cell, own in marked]
    check_classes(source, len(counts := Counter(chain(*found, *unknown))))
    if not (any(found) or known):
        column = f"column {examples.layout['label_column']}"
        raise InputError(f"{source}: no row has a label in {column}. Choose with --label-column.")
    spelled = {} if options.literal_labels else respellings(counts, known)
    examples.layout["respelled"] = spelled
    for row, labels in enumerate(found):
        examples.labels[row] = LabelSet(sorted({spelled.get(name, name) for name in labels}))
        examples.labels[row].unknown = [spelled.get(name, name) for name in unknown[row]]
    if cells := sum(map(len, unknown)):
        logger.warning("%s: %d marks are blank or -1, and are left out as unknown.", source, cells)
    elif not known and all(len(labels) == 1 for labels in examples.labels):
        logger.warning(
            "%s: every row has exactly one label. If that is right, --task classify fits better; "
            "if not, join a row's labels by a comma, a semicolon, | or #.",
            source,
        )
    return examples


def evidence(glimpse: Glimpse, options: ReadOptions) -> str | None:
    """Name a row that lists several labels. Joined cells are left to the reader of classes."""
    places, cells = list(glimpse.cells), list(glimpse.cells.values())
    if options.literal_labels:
        cells = [cell if isinstance(cell, list) else None for cell in cells]
    lists = list(map(listed, hot_positions(cells) or cells))
    # One bracketed cell among plain ones may be a name, such as `(a, b)`.
    formal = 2 * sum(items is not None for items in lists) > len(lists)
    for place, cell, items in zip(places, cells, lists, strict=True):
        if items and len(set(items)) > 1 and (formal or isinstance(cell, list)):
            return f"{place} has several labels"
    if glimpse.indicators and [] in lists:
        raise InputError(
            f"{places[lists.index([])]}: no label is marked, and no row has several. If a text may "
            "have none, add --task multilabel; to skip such rows, add --task classify."
        )
    return None


def joined(labels: Sequence[str]) -> str:
    return shorten(", ".join(labels), 40) or "(none)"
