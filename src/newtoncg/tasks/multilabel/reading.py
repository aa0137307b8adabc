"""A table → texts with any number of labels each."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from newtoncg.data.corpora.examples import Examples, Skipped
from newtoncg.data.corpora.sifting import (
    all_rows,
    report_skipped,
    report_unused,
    skip,
    table_path,
)
from newtoncg.data.corpora.two_files import open_labelled
from newtoncg.data.limits import MAX_CLASSES
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.choice import Schema
from newtoncg.data.schema.indicators import find_indicators
from newtoncg.data.schema.label_sets import split_labels
from newtoncg.data.schema.labels import spellings
from newtoncg.data.schema.roles import choose_label
from newtoncg.data.schema.texts import choose_texts
from newtoncg.data.tables.rows import Row, Table, as_text
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

LabelSets = Examples[tuple[str, ...]]

_MISSING = {"nan", "NaN", "NULL", "\\N"}  # How programs write an empty cell.


def read_label_sets(source: str, options: ReadOptions, known: Sequence[str] = ()) -> LabelSets:
    """Read a file. `known` labels help to find their column, and decide how labels are spelled."""
    with open_labelled(table_path(source, "several labels"), options, known) as (table, options):
        rows = all_rows(table, "a text and its labels. Name what separates them with --delimiter")
    skipped: list[Skipped] = []
    if indicators := find_indicators(table, rows, options, known):
        (table, rows, skipped), options = indicators.fold(table, rows), indicators.options(options)
    schema = Schema(table, rows, options)
    label = choose_label(schema, known)
    texts = choose_texts(schema, label)
    layout, columns = texts.describe(table, schema, label)
    columns = replace(columns, label="") if indicators else columns
    examples = LabelSets([], [], [], skipped, table.source, table.unit, layout, columns)

    cells_of_labels, main = [], texts.main
    for line, cells in _mended(table, rows, main, label.index, known):
        text, complete = texts.read(table, line, cells)
        if fault := table.fault(cells, [main, label.index]) or (None if complete else "no text"):
            skip(examples, table, (line, cells), fault)
            continue
        examples.texts.append(text)
        examples.lines.append(line)
        cells_of_labels.append("" if as_text(cell := cells[label.index]) in _MISSING else cell)
    report_skipped(source, examples, "row", "a text and a place for labels")
    found, layout["labels_split_at"] = split_labels(cells_of_labels, known)
    _settle(examples, found, options, known)
    report_unused(examples)
    return examples


def _mended(table: Table, rows: list[Row], main: int, at: int, known: Sequence[str]) -> list[Row]:
    """Put surplus fields back: among the labels if they are labels, else into the text."""
    width = len(table.names)
    if all(len(cells) == width for _, cells in rows):
        return rows
    whole = [cells[at] for _, cells in rows if len(cells) == width]
    seen = {*known, *chain.from_iterable(split_labels(whole, known)[0])}

    def mend(cells: list[Any]) -> list[Any]:
        surplus = [as_text(cell).strip() for cell in cells[at:][: len(cells) - width + 1]]
        if seen.issuperset(surplus):
            return [*cells[:at], surplus, *cells[at + len(surplus) :]]
        in_text = table.rejoin(cells, main)
        lone = len(seen.intersection(surplus)) == 1 and as_text(in_text[at]).strip() in seen
        return in_text if lone else cells

    return [(line, mend(cells) if len(cells) > width else cells) for line, cells in rows]


def _settle(
    examples: LabelSets, found: list[list[str]], options: ReadOptions, known: Sequence[str]
) -> None:
    """Give each label one spelling, and each row its labels in order and once."""
    counts = Counter(chain.from_iterable(found))
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"{examples.source} has {len(counts):,} different labels; the limit is "
            f"{MAX_CLASSES:,}. If the wrong column was taken, choose another with --label-column."
        )
    if not (counts or known):
        raise InputError(
            f"{examples.source}: no row has a label in column {examples.layout['label_column']}. "
            "Choose another with --label-column."
        )
    spelled = {label: label for label in counts}
    spelled |= {} if options.literal_labels else spellings(counts, known)
    examples.labels.extend(tuple(sorted({spelled[label] for label in row})) for row in found)
    examples.layout["respelled"] = {old: new for old, new in spelled.items() if old != new}
    if not known and all(len(labels) == 1 for labels in examples.labels):
        logger.warning(
            "%s: every row has exactly one label. If that is right, --task classify fits better; "
            "if not, join a row's labels by a comma, a semicolon, | or #.",
            examples.source,
        )
