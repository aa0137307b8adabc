"""Rows of a table → labelled examples."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from newtoncg.data.columns import Column, Columns
from newtoncg.data.examples import Examples, Skipped
from newtoncg.data.labels import find_label_set, spellings
from newtoncg.data.limits import MAX_CLASSES
from newtoncg.data.names import is_name
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import SAMPLE, Row, Table, as_text
from newtoncg.data.texts import join_text
from newtoncg.errors import InputError

_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"}
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def label_table(table: Table, options: ReadOptions, known_labels: Sequence[str]) -> Examples:
    """Return an example for each row that has a text and a label, and a reason for each other."""
    rows = list(table.rows)
    if not rows:
        raise InputError(f"{table.source} has no rows of data.")
    if len(table.names) < 2:
        raise InputError(
            f"{table.source}: found one column, but need a text and a label. Name what separates "
            "them with --delimiter, or pass --format label-text if the first word is the label."
        )
    # The sample spans the file, because many are grouped by label.
    columns = Columns(table, rows[:: len(rows) // (2 * SAMPLE) + 1], options)
    label = columns.label(known_labels)
    texts = columns.text(label)
    examples = _collect(table, rows, texts, label, known_labels)
    _check_structure(examples, table, options)
    used = {"label_column": str(label), "text_column": [str(column) for column in texts]}
    unused = [str(c) for c in columns.all if c is not label and c not in texts and c.values]
    examples.layout.update(table.layout, **used, unused_columns=unused)
    return examples


def _collect(
    table: Table, rows: list[Row], texts: list[Column], label: Column, known_labels: Sequence[str]
) -> Examples:
    examples = Examples([], [], source=table.source, unit=table.unit)
    width, indices = len(table.names), [column.index for column in texts]
    seen = Counter(as_text(cells[label.index]).strip() for _, cells in rows if len(cells) == width)
    seen.update(known_labels)
    heading = label.name.casefold()
    main = max(texts, key=lambda column: column.bulk).index
    for line, cells in rows:
        if len(cells) > width:
            cells = _mend(table, (line, cells), main, label.index, seen)
        cell = cells[label.index]
        if isinstance(cell, list) and len(cell) > 1:
            raise _several_labels(table.place(line), cell)
        name, text = as_text(cell).strip(), join_text(table, line, cells, indices)
        if len(cells) > width:
            reason = f"{len(cells)} fields, not {width}"
        elif not (text and name):
            if not (text or name or table.layout["format"] not in ("fasttext", "label-text")):
                continue
            reason = "no label" if text else "no text"
        elif name in _SPREADSHEET_ERRORS:
            reason = f"the label is the spreadsheet error {name}"
        elif name.casefold() == heading and _is_heading(cells[main], table.names[main]):
            reason = "the header again"
        elif line == rows[-1][0] and seen[name] == 1 and _TOTAL.fullmatch(as_text(cells[0])):
            reason = "a row of totals"
        else:
            examples.texts.append(text)
            examples.labels.append(name)
            examples.lines.append(line)
            continue
        examples.skipped.append(Skipped(line, reason))
    return examples


def _is_heading(cell: object, name: str) -> bool:
    return as_text(cell).strip("\ufeff ").casefold() == name.casefold()


def _mend(table: Table, row: Row, text: int, label: int, seen: Counter[str]) -> list[Any]:
    """Put the surplus fields of a row back into its text, if its label is then beyond doubt."""
    line, cells = row
    mended = table.rejoin(cells, text)
    name = as_text(mended[label]).strip()
    pieces = (as_text(cell).strip() for cell in cells[text : text + len(cells) - len(mended) + 1])
    others = [piece for piece in pieces if piece and piece != name and piece in seen]
    if others and is_name(name) and not others[0].isdigit():
        raise _several_labels(table.place(line), [*others, name])
    return mended if not others and (name in seen or is_name(name)) else cells


def _check_structure(examples: Examples, table: Table, options: ReadOptions) -> None:
    """Refuse texts that took in what belongs to the labels: a second one, or other rows."""
    classes = set(examples.labels)
    rows = list(zip(examples.lines, examples.labels, examples.texts, strict=True))
    if table.layout["format"] == "label-text" and not options.literal_labels:
        firsts = ((line, label, text.split(maxsplit=1)[0]) for line, label, text in rows)
        doubles = [row for row in firsts if row[2] in classes and row[2] != row[1]]
        coded = [row for row in doubles if re.search(r"\w[_:]\w", row[2])]
        if coded or len(doubles) > max(1, len(rows) / 10):
            line, *labels = (coded or doubles)[0]
            raise _several_labels(table.place(line), labels, guessed=True)
    if table.layout.get("quote", "none") != "none" and not options.quote:
        delimiter = str(table.layout["delimiter"])
        for line, _, text in rows:
            if "\n" in text and _holds_rows(text.split("\n"), delimiter, classes):
                raise InputError(
                    f"{table.place(line)}: a quote opens here and takes in the rows below. Close "
                    "it, or pass --quote none if quotes are ordinary text, or --quote '\"' if not."
                )


def _holds_rows(lines: list[str], delimiter: str, classes: set[str]) -> bool:
    """Whether every line break in a text has a delimiter and a label on one side."""
    ends = (line.rpartition(delimiter) for line in lines[:-1])
    starts = (line.partition(delimiter) for line in lines[1:])
    return all(found and end in classes for _, found, end in ends) or all(
        found and start in classes for start, found, _ in starts
    )


def settle_labels(examples: Examples, options: ReadOptions, known_labels: Sequence[str]) -> None:
    """Give each class one spelling, and refuse labels that are not single classes."""
    counts = Counter(examples.labels)
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"{examples.source} has {len(counts):,} different labels; the limit is {MAX_CLASSES:,} "
            "classes. If the wrong column was taken, choose another with --label-column."
        )
    if options.literal_labels:
        return
    if several := find_label_set(counts, set(known_labels)):
        line = examples.lines[examples.labels.index(several)]
        raise _several_labels(f"{examples.source}, {examples.unit} {line}", several, guessed=True)
    classes = spellings(counts, known_labels)
    examples.labels[:] = [classes[label] for label in examples.labels]
    if merged := {old: new for old, new in classes.items() if old != new}:
        examples.layout["respelled"] = merged


def _several_labels(place: str, labels: object, *, guessed: bool = False) -> InputError:
    override = " If this is one label, pass --literal-labels." if guessed else ""
    return InputError(
        f"{place}: several labels on one text ({repr(labels)[:100]}). Multi-label data is not "
        f"supported: keep one label for each text.{override}"
    )
