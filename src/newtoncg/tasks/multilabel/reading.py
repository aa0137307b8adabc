"""A table → texts with any number of labels each."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.labelled import read_labelled
from newtoncg.data.limits import check_classes
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.label_sets import split_labels
from newtoncg.data.schema.labels import spellings
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


class LabelSet(tuple[str, ...]):
    """A row's labels, in order. Of the `unknown` ones, the row says neither yes nor no."""

    unknown: Collection[str] = ()


LabelSets = Examples[LabelSet]


def read_label_sets(source: str, options: ReadOptions, known: Sequence[str] = ()) -> LabelSets:
    """Read a file. `known` labels help to find their column, and decide how labels are spelled."""
    examples = read_labelled(source, options, "set of labels", known)
    found, examples.layout["labels_split_at"] = split_labels(examples.labels, known)
    unknown = [getattr(cell, "unknown", ()) for cell in examples.labels]
    check_classes(source, len(counts := Counter(chain(*found, *unknown))))
    if not (any(found) or known):
        raise InputError(
            f"{source}: no row has a label in column {examples.layout['label_column']}. "
            "Choose another with --label-column."
        )
    spelled = (
        {name: name for name in counts} if options.literal_labels else spellings(counts, known)
    )
    examples.layout["respelled"] = {old: new for old, new in spelled.items() if old != new}
    for row, labels in enumerate(found):
        examples.labels[row] = LabelSet(sorted({spelled[label] for label in labels}))
        examples.labels[row].unknown = [spelled[label] for label in unknown[row]]
    if cells := sum(map(len, unknown)):
        logger.warning("%s: %d marks are blank or -1, and are left out as unknown.", source, cells)
    elif not known and all(len(labels) == 1 for labels in examples.labels):
        logger.warning(
            "%s: every row has exactly one label. If that is right, --task classify fits better; "
            "if not, join a row's labels by a comma, a semicolon, | or #.",
            source,
        )
    return examples
