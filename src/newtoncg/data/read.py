"""Any source of labelled text → examples."""

import logging
from collections.abc import Sequence
from pathlib import Path

from newtoncg.data.examples import Examples
from newtoncg.data.folders import read_folders
from newtoncg.data.imdb import read_imdb
from newtoncg.data.labelled import label_table, settle_labels
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.tables.opening import open_table
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def read_examples(
    source: str | Path, options: ReadOptions = NO_OPTIONS, *, known_labels: Sequence[str] = ()
) -> Examples:
    """Read a file, a folder of class folders, or the built-in set, named by the string `imdb`.

    `known_labels`, a model's or a training file's, help to find the label column and decide how
    labels are spelled, so that a small file is read as the large one was.
    """
    if source == "imdb":
        examples = read_imdb()
    elif Path(source).is_dir():
        examples = read_folders(Path(source), options.encoding)
    else:
        with open_table(Path(source), options, known_labels) as table:
            examples = label_table(table, options, known_labels)
    skipped = "; ".join(f"{examples.unit} {line}: {why}" for line, why in examples.skipped[:3])
    if not examples:
        raise InputError(f"{source} has no row with both a text and a label. {skipped}".strip())
    settle_labels(examples, options, known_labels)
    if count := len(examples.skipped):
        more = "; `newtoncg inspect` lists more" if count > 3 else ""
        total = count + len(examples)
        logger.warning("%s: skipped %d of %d rows (%s%s).", source, count, total, skipped, more)
    return examples
