"""Any source of labelled text → examples."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.folders import read_folders
from newtoncg.data.corpora.imdb import read_imdb
from newtoncg.data.corpora.labelled import label_table
from newtoncg.data.corpora.sifting import report_skipped, report_unused, table_path
from newtoncg.data.corpora.two_files import open_labelled
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.schema.labels import settle_labels
from newtoncg.data.wrong_task import warn_if_pairs
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def read_examples(
    source: str | Path, options: ReadOptions = NO_OPTIONS, *, known_labels: Sequence[str] = ()
) -> Examples:
    """Read a file, a folder of class folders, or the built-in set, named by the string `imdb`.

    `known_labels`, a model's or a training file's, help to find the label column and decide how
    labels are spelled, so that a small file is read as the large one was.
    """
    if (options.pair_column or options.trained_on_pairs) and not Path(source).is_file():
        table_path(str(source), "a second text")
    if options.labels and (source == "imdb" or Path(source).is_dir()):
        raise InputError(f"{source} has its own labels, so --labels does not apply.")
    if source == "imdb":
        examples = read_imdb()
    elif Path(source).is_dir():
        examples = read_folders(Path(source), options.encoding)
    else:
        with open_labelled(Path(source), options, known_labels) as (table, own):
            examples = label_table(table, own, known_labels)
    report_skipped(str(source), examples, "row", "a text and a label")
    if not known_labels:
        warn_if_pairs(examples)  # first, since the labels may be refused
    settle_labels(examples, options, known_labels)
    _report_doubts(examples, known_labels)
    return examples


def _report_doubts(examples: Examples, known_labels: Sequence[str]) -> None:
    """Name the unused columns, and point at lone labels, which are often typos or broken rows."""
    report_unused(examples)
    layout = examples.layout
    counts = Counter(examples.labels)
    lone = [label for label, count in counts.items() if count == 1 and label not in known_labels]
    if lone and len(lone) < len(counts):
        place = examples.place(examples.lines[examples.labels.index(lone[0])])
        others = f" So do {len(lone) - 1} other labels." if len(lone) > 1 else ""
        if lone[0] == examples.labels[0] and layout.get("format") in ("csv", "xlsx"):
            above = f"--skip-rows {examples.lines[0] - 1} " if examples.lines[0] > 1 else ""
            others += f" If that row names the columns, pass {above}--header."
        logger.warning("%s: the label %r occurs only once.%s", place, lone[0][:60], others)
