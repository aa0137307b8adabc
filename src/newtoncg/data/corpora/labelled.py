"""Rows of a table → labelled examples, with no label or row left inside a text."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from newtoncg.data.corpora.examples import Examples, Skipped
from newtoncg.data.corpora.sifting import all_rows, is_totals, open_quote, skip
from newtoncg.data.names import is_name
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.choice import Schema
from newtoncg.data.schema.indicators import find_indicators
from newtoncg.data.schema.label_sets import hot_positions
from newtoncg.data.schema.labels import several_labels
from newtoncg.data.schema.roles import choose_label
from newtoncg.data.schema.texts import TextColumns, choose_texts
from newtoncg.data.tables.rows import Row, Table, as_text


def label_table(table: Table, options: ReadOptions, known_labels: Sequence[str]) -> Examples:
    """Return an example for each row that has a text and a label, and a reason for each other."""
    rows = all_rows(
        table,
        "a text and a label. Name what separates them with --delimiter, or pass --format "
        "label-text if the first word is the label. If another file has the labels, name it with "
        "--labels. If this is running text, add --task language-model. If these are sentences to "
        "translate, add --task translate and --target",
    )
    skipped: list[Skipped] = []
    found = find_indicators(table, rows, options, known_labels)
    if indicators := found if found and (found.plain or found.one_each(rows)) else None:
        (table, rows, skipped), options = indicators.fold(table, rows), indicators.options(options)
    schema, format = Schema(table, rows, options), table.layout["format"]
    label = choose_label(schema, known_labels)
    texts = choose_texts(schema, label)
    layout, columns = texts.describe(table, schema, label)
    columns = replace(columns, label="") if indicators else columns
    examples = Examples[str]([], [], [], skipped, table.source, table.unit, layout, columns)
    if not options.literal_labels:
        rows = _without_bits(rows, label.index, len(table.names), known_labels)
    _collect(examples, table, rows, texts, label.index, known_labels)
    if format == "label-text" and not options.literal_labels:
        _refuse_second_labels(examples)
    if layout.get("quote", "none") != "none" and not options.quote:
        _refuse_swallowed_rows(examples, layout["delimiter"])
    return examples


def _without_bits(rows: list[Row], at: int, width: int, known: Sequence[str]) -> list[Row]:
    """Replace labels that are rows of 0 and 1 by the positions of their ones."""
    whole = [(line, cells) for line, cells in rows if len(cells) == width]
    hot = hot_positions([cells[at] for _, cells in whole])
    if hot is None or any(as_text(cells[at]) in known for _, cells in whole[:1]):
        return rows
    found = {line: positions for (line, _), positions in zip(whole, hot, strict=True)}
    return [(n, [*cells[:at], found.get(n, cells[at]), *cells[at + 1 :]]) for n, cells in rows]


def _collect(
    examples: Examples,
    table: Table,
    rows: list[Row],
    texts: TextColumns,
    at: int,
    known: Sequence[str],
) -> None:
    """Add each row, whose label is `at` that index, to the examples or to their skipped rows."""
    width, main = len(table.names), texts.main
    seen = Counter(table.text(line, cells, [at]) for line, cells in rows if len(cells) == width)
    seen.update(known)
    for line, cells in rows:
        if len(cells) > width:
            cells = _mend(table, line, cells, main, at, seen)
        if isinstance(cells[at], list) and len(cells[at]) > 1:
            raise several_labels(table.place(line), cells[at])
        (text, complete), label = texts.read(table, line, cells), table.text(line, cells, [at])
        fault, lone_last = table.fault(cells, [main, at]), line == rows[-1][0] and seen[label] == 1
        if not (fault or (complete and label)):
            fault = "no label" if complete else "no text"
        elif lone_last and is_totals(cells):
            fault = "a row of totals"
        if not fault:
            examples.texts.append(text)
            examples.labels.append(label)
            examples.lines.append(line)
        else:
            skip(examples, table, (line, cells), fault)


def _mend(
    table: Table, line: int, cells: list[Any], main: int, at: int, seen: Collection[str]
) -> list[Any]:
    """Put the surplus fields of a row back into its text, if its label is then beyond doubt."""
    mended = table.rejoin(cells, main)
    label = table.text(line, mended, [at])
    parts = cells[main:][: len(cells) - len(table.names) + 1]
    others = [part for cell in parts if (part := as_text(cell).strip()) and part in seen]
    if not others:
        return mended if label in seen or is_name(label) else cells
    # A digit may be the end of a number, and a phrase may be a note beside the table.
    if label != others[0] and not others[0].isdigit() and (label in seen or " " not in label):
        raise several_labels(table.place(line), [*others, label])
    return cells


def _refuse_second_labels(examples: Examples) -> None:
    """A text may start with a class's name by chance, but not often, and not with `a_code`."""
    classes = set(examples.labels)
    words = (text.split(maxsplit=1)[0] for text in examples.texts)
    rows = zip(examples.lines, examples.labels, words, strict=True)
    doubles = [(line, a, b) for line, a, b in rows if b in classes and b != a]
    coded = [row for row in doubles if re.search(r"\w[_:]\w", row[2])]
    if coded or len(doubles) > max(1, len(examples) / 10):
        line, *labels = (coded or doubles)[0]
        raise several_labels(examples.place(line), labels, guessed=True)


def _refuse_swallowed_rows(examples: Examples, delimiter: str) -> None:
    """Refuse a text in which every line break has a delimiter and a label on the same side."""
    classes = set(examples.labels)
    for line, text in zip(examples.lines, examples.texts, strict=True):
        if "\n" in text:
            rows = [
                part.split(delimiter) if delimiter in part else [""] for part in text.split("\n")
            ]
            if {row[-1] for row in rows[:-1]} <= classes or {row[0] for row in rows[1:]} <= classes:
                raise open_quote(examples.place(line))
