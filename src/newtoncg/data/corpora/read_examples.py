"""Any source of texts with one class each → examples."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.folders import read_folders
from newtoncg.data.corpora.imdb import read_imdb
from newtoncg.data.corpora.labelled import read_labelled
from newtoncg.data.limits import check_classes
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.schema.labels import find_label_set, respellings
from newtoncg.data.schema.roles import PAIRS_HINT
from newtoncg.data.tables.delimited import open_quote
from newtoncg.data.tables.rows import cell_text
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def read_examples(
    source: str | Path, options: ReadOptions = NO_OPTIONS, *, known_labels: Sequence[str] = ()
) -> Examples:
    """Read a file, a folder of class folders, or the built-in set, named by the string `imdb`.

    `known_labels`, a model's or a training file's, help to find the label column and decide how
    labels are spelled, so that a small file is read as the large one was.
    """
    if source != "imdb" and not Path(source).is_dir():
        examples = read_labelled(str(source), options, "label", known_labels)
    elif options.labels:
        raise InputError(f"{source} has its own labels, so --labels does not apply.")
    elif options.pair_column or options.trained_on_pairs:
        raise InputError(f"{source} cannot give texts a second text. Name a table.")
    else:
        examples = read_imdb() if source == "imdb" else read_folders(Path(source), options.encoding)
    for row, label in enumerate(labels := examples.labels):
        if isinstance(label, list) and len(label) > 1:
            raise _several_labels(examples, row, label)
        labels[row] = cell_text(label)
    counts, texts = Counter(labels), len(set(examples.texts))
    if not known_labels and len(counts) > max(4, texts / 2):
        sizes = f"{len(counts)} different labels for {texts} texts"
        logger.warning("%s has %s, too many to learn. %s.", source, sizes, PAIRS_HINT)
    check_classes(str(source), len(counts))
    if examples.layout.get("quote", "none") != "none" and not options.quote:
        _refuse_swallowed_rows(examples, set(counts))
    if not options.literal_labels:
        _refuse_label_sets(examples, counts, known_labels)
        examples.layout["respelled"] = respelled = respellings(counts, known_labels)
        labels[:] = map(respelled.get, labels, labels)
    _warn_of_lone_labels(examples, known_labels)
    return examples


def _several_labels(examples: Examples, row: int, labels: object, more: str = "") -> InputError:
    problem = f"{examples.place(examples.lines[row])}: several labels on one text ({labels!r:.100})"
    return InputError(f"{problem}. To learn them all, train with --task multilabel.{more}")


def _refuse_label_sets(examples: Examples, counts: Counter[str], known: Sequence[str]) -> None:
    """Refuse what seems to be several labels in one cell, or a second label before a text."""
    remedy = f" If this is one label, pass {'' if known else '--task classify '}--literal-labels."
    format = examples.layout["format"]  # Some forms leave no doubt about where a label ends.
    one_a_cell = format == "fasttext" or "indicator_columns" in examples.layout
    if not one_a_cell and (several := find_label_set(counts, set(known))):
        raise _several_labels(examples, examples.labels.index(several), several, remedy)
    if format == "label-text":  # A text may start with a class's name, but not with `a_code`.
        rows = zip(examples.labels, (t.split(maxsplit=1)[0] for t in examples.texts), strict=True)
        doubles = [(row, [a, b]) for row, (a, b) in enumerate(rows) if b in counts and b != a]
        coded = [each for each in doubles if re.search(r"\w[_:]\w", each[1][1])]
        if coded or len(doubles) > max(1, len(examples) / 10):
            raise _several_labels(examples, *(coded or doubles)[0], remedy)


def _refuse_swallowed_rows(examples: Examples, classes: set[str]) -> None:
    """Refuse a text in which every line break has a delimiter and a label on the same side."""
    mark = examples.layout["delimiter"]
    for line, text in zip(examples.lines, examples.texts, strict=True):
        if "\n" in text:
            rows = [part.split(mark) if mark in part else [""] for part in text.split("\n")]
            if {row[-1] for row in rows[:-1]} <= classes or {row[0] for row in rows[1:]} <= classes:
                raise open_quote(examples.place(line))


def _warn_of_lone_labels(examples: Examples, known: Sequence[str]) -> None:
    """They are often typos or broken rows."""
    counts = Counter(examples.labels)
    lone = [label for label, count in counts.items() if count == 1 and label not in known]
    if 0 < len(lone) < len(counts):
        place = examples.place(examples.lines[examples.labels.index(lone[0])])
        others = f" So do {len(lone) - 1} other labels." if len(lone) > 1 else ""
        logger.warning("%s: the label %r occurs only once.%s", place, lone[0][:60], others)
