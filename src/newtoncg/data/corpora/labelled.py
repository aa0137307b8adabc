"""Rows of a table → labelled examples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from newtoncg.data.corpora.examples import Examples, Skipped
from newtoncg.data.corpora.leaks import refuse_leaks
from newtoncg.data.names import SPREADSHEET_ERRORS, is_name, is_rule
from newtoncg.data.options import ColumnNames, ReadOptions
from newtoncg.data.schema.choice import Columns
from newtoncg.data.schema.columns import Column
from newtoncg.data.schema.labels import several_labels
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank, spanning_sample
from newtoncg.data.text.cleaning import clean_text, join_text
from newtoncg.errors import InputError

_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_NAMELESS_FORMATS = ("fasttext", "label-text")  # Their readers make the column names up.
_RECORD_FORMATS = ("jsonl", "json", "parquet")  # An empty record is data; an empty line is not.


def label_table(table: Table, options: ReadOptions, known_labels: Sequence[str]) -> Examples:
    """Return an example for each row that has a text and a label, and a reason for each other."""
    rows = list(table.rows)
    if not rows:
        raise InputError(f"{table.source} has no rows of data.")
    if len(table.names) < 2:
        raise InputError(
            f"{table.source}: found one column, but need a text and a label. Name what separates "
            "them with --delimiter, or pass --format label-text if the first word is the label. "
            "If these are sentences to translate, add --task translate and --target."
        )
    columns = Columns(table, spanning_sample(rows), options)
    label = columns.label(known_labels)
    texts = columns.text(label)
    examples = _Collector(table, rows, texts, label, known_labels).collect()
    examples.layout.update(
        table.layout,
        label_column=str(label),
        text_column=[str(column) for column in texts],
        unused_columns=[str(c) for c in columns.all if c.values and c not in (label, *texts)],
    )
    refuse_leaks(examples, options)
    if table.layout["format"] in _NAMELESS_FORMATS:
        return examples
    names = tuple(column.name.strip() for column in texts)
    return replace(examples, columns=ColumnNames(names if all(names) else (), label.name.strip()))


class _Collector:
    """Sorts rows into examples and skipped rows, once the columns are chosen."""

    def __init__(
        self,
        table: Table,
        rows: list[Row],
        texts: list[Column],
        label: Column,
        known: Sequence[str],
    ) -> None:
        self.table, self.rows, self.width = table, rows, len(table.names)
        self.texts, self.label = [column.index for column in texts], label.index
        self.main_text = max(texts, key=lambda column: column.bulk).index
        self.seen = Counter(self._label(cells) for _, cells in rows if len(cells) == self.width)
        self.seen.update(known)

    def collect(self) -> Examples:
        examples = Examples([], [], source=self.table.source, unit=self.table.unit)
        for line, cells in self.rows:
            if len(cells) > self.width:
                cells = self._mend(line, cells)
            if isinstance(cells[self.label], list) and len(cells[self.label]) > 1:
                raise several_labels(self.table.place(line), cells[self.label])
            text, label = join_text(self.table, line, cells, self.texts), self._label(cells)
            if not (fault := self._fault(line, cells, text, label)):
                examples.texts.append(text)
                examples.labels.append(label)
                examples.lines.append(line)
            elif not is_blank(cells) or self.table.layout["format"] in _RECORD_FORMATS:
                examples.skipped.append(Skipped(line, fault))
        return examples

    def _label(self, cells: list[Any]) -> str:
        return clean_text(as_text(cells[self.label]))

    def _fault(self, line: int, cells: list[Any], text: str, label: str) -> str | None:
        """Return why a row is no example."""
        if len(cells) > self.width:
            return f"{len(cells)} fields, not {self.width}"
        if not (text and label):
            return "no label" if text else "no text"
        if label in SPREADSHEET_ERRORS:
            return f"the label is the spreadsheet error {label}"
        if self.table.repeats_header(cells, [self.label, self.main_text]):
            return "the header again"
        if self.seen[label] == 1:
            if line == self.rows[-1][0] and _TOTAL.fullmatch(as_text(cells[0]).strip()):
                return "a row of totals"
            if is_rule(label):
                return "a ruled line"
        return None

    def _mend(self, line: int, cells: list[Any]) -> list[Any]:
        """Put the surplus fields of a row back into its text, if its label is then beyond doubt."""
        mended = self.table.rejoin(cells, self.main_text)
        label = self._label(mended)
        parts = cells[self.main_text :][: len(cells) - self.width + 1]
        others = [part for cell in parts if (part := as_text(cell).strip()) and part in self.seen]
        if not others:
            return mended if label in self.seen or is_name(label) else cells
        # A digit may be the end of a number, and a phrase may be a note beside the table.
        if (
            label != others[0]
            and not others[0].isdigit()
            and (label in self.seen or " " not in label)
        ):
            raise several_labels(self.table.place(line), [*others, label])
        return cells
