"""The columns that make a row's input: one text, or a pair of texts."""

import logging
import re
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from newtoncg.data.names import Role, looks_paired
from newtoncg.data.options import NO_NAMES, ColumnNames
from newtoncg.data.schema.choice import Schema, called
from newtoncg.data.schema.columns import Column, Kind
from newtoncg.data.schema.roles import choose_text
from newtoncg.data.tables.rows import Table
from newtoncg.data.text.pairing import join_pair

logger = logging.getLogger(__name__)

_NAMELESS_FORMATS = re.compile("fasttext|label-text|two files")  # Their names are made up.


@dataclass(frozen=True)
class TextColumns:
    """The columns that are joined into the text, and for a pair the column of its second text."""

    joined: list[Column]
    second: Column | None = None

    @property
    def all(self) -> list[Column]:
        return [*self.joined, self.second] if self.second else self.joined

    @property
    def main(self) -> int:
        """The index of the column that most likely holds a stray delimiter."""
        return max(self.all, key=lambda column: column.bulk).index

    def read(self, table: Table, line: int, cells: list[Any]) -> tuple[str, bool]:
        """Return a row's text or joined pair, and whether none of it is missing."""
        text = table.text(line, cells, [column.index for column in self.joined])
        if not self.second:
            return text, bool(text)
        second = table.text(line, cells, [self.second.index])
        return join_pair(text, second), bool(text and second)

    def describe(
        self, table: Table, schema: Schema, label: Column
    ) -> tuple[dict[str, Any], ColumnNames]:
        """Return the layout to show, and the names for a model to remember."""
        marks = table.layout.get("indicator_columns")
        shown = f"{label.index + 1} {marks[0]!r} and {len(marks) - 1} more" if marks else str(label)
        layout = {
            **table.layout,
            "label_column": shown,
            "text_column": [str(column) for column in self.joined],
            **({"pair_column": str(self.second)} if self.second else {}),
            "unused_columns": [str(c) for c in schema.besides(label, *self.all) if c.values],
        }
        if _NAMELESS_FORMATS.fullmatch(table.layout["format"]):
            return layout, NO_NAMES
        names = tuple(column.name.strip() for column in self.all)
        return layout, ColumnNames(names if all(names) else (), label.name.strip())


def choose_texts(schema: Schema, label: Column | None) -> TextColumns:
    """Choose among the columns besides the label, and warn before a pair is glued together."""
    if schema.needs_pair and not schema.pair:
        return _unnamed_pair(schema, label)
    joined = choose_text(schema, label)
    if len(joined) == 2 and not (schema.pair or schema.trained_on.text) and _alike(*joined):
        logger.warning(
            "%s: columns %s and %s look like a pair, but are joined into one text. To have them "
            "compared, pass --text-column %d --pair-column %d.",
            *(schema.source, *joined, *(column.index + 1 for column in joined)),
        )
    return TextColumns(joined, schema.pair)


def _unnamed_pair(schema: Schema, label: Column | None) -> TextColumns:
    """Without names, order decides, and only between two columns."""
    free, names = schema.besides(label), schema.trained_on
    found = free if len(free) == 2 else [column for column in free if column.kind is Kind.PROSE]
    trained = {name.casefold() for name in names.text}
    astray = len(found) == 2 and found[1].name.strip().casefold() in trained
    astray |= any(c.role is Role.LABEL for c in found) or any(called([names.label], found))
    if len(found) != 2 or astray or schema.texts not in ([], found[:1]):
        problem = "the model takes pairs, and no column is plainly the second text"
        schema.refuse(problem, "--text-column and --pair-column")
    return TextColumns(found[:1], found[1])


def _alike(first: Column, second: Column) -> bool:
    """A title is much shorter than its body, and the texts of a pair are not."""
    if first.name or second.name:
        return looks_paired(first.name, second.name)
    shorter, longer = sorted(fmean(map(len, c.values or [""])) for c in (first, second))
    return longer < 2 * shorter
