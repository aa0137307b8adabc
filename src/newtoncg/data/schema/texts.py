"""The columns that make a row's input: one text, or a pair of texts."""

import logging
from statistics import fmean
from typing import NamedTuple

from newtoncg.data.names import LABEL_ROLES, USUAL_LABELS, Role, looks_paired
from newtoncg.data.schema.choice import Schema, called, first_fit
from newtoncg.data.schema.columns import Column, Kind
from newtoncg.data.tables.rows import Row, Table
from newtoncg.data.text.pairing import join_pair

logger = logging.getLogger(__name__)


class TextColumns(NamedTuple):
    """The columns that are joined into the text, and for a pair the column of its second text."""

    joined: list[Column]
    second: Column | None = None

    @property
    def all(self) -> list[Column]:
        return [*self.joined, self.second] if self.second else self.joined

    def read(self, table: Table, row: Row) -> tuple[str, bool]:
        """Return a row's text or joined pair, and whether none of it is missing."""
        text = table.text(*row, [column.index for column in self.joined])
        if not self.second:
            return text, bool(text)
        second = table.text(*row, [self.second.index])
        return join_pair(text, second), bool(text and second)

    def __str__(self) -> str:
        second = f", paired with {self.second}" if self.second else ""
        return " + ".join(map(str, self.joined)) + second


def choose_texts(schema: Schema, label: Column | None, *, may_pair: bool = False) -> TextColumns:
    """Choose among the columns besides the label. `may_pair` lets messages offer --pair-column."""
    free, may_pair = schema.besides(label), may_pair and not schema.pair
    if schema.needs_pair and not schema.pair:
        return _unnamed_pair(schema, free)
    joined = schema.texts or schema.listed or called(schema.trained_on.text, free)
    joined = joined or _guess(schema, free, may_pair)
    if may_pair and len(joined) == 2 and _alike(*joined):
        logger.warning(
            "%s: columns %s and %s look like a pair, but are joined into one text. To have them "
            "compared, pass --text-column %d --pair-column %d.",
            *(schema.source, *joined, *(column.index + 1 for column in joined)),
        )
    return TextColumns(joined, schema.pair)


def main_text(columns: list[Column]) -> Column | None:
    """Return the column called `text`, or else the one with the most wording."""
    texts = first_fit(
        columns,
        lambda c: c.name.casefold() == "text",
        lambda c: c.bulk and c.role not in LABEL_ROLES and c.share_in(USUAL_LABELS) < 0.9,
    )
    return max(texts, key=lambda c: (len(c.distinct) > 1, c.bulk * c.variety**0.5), default=None)


def _guess(schema: Schema, free: list[Column], may_pair: bool) -> list[Column]:
    """Return the columns whose cells, joined, make the text: titles, and then one body."""
    schema.refuse_dialogue()
    main = free[0] if len(free) == len(schema.besides()) == 1 else main_text(free)
    if main is None:
        raise schema.question("no column looks like the text", "--text-column")
    prose = [c for c in free if c is main or (c.is_prose and c.role not in LABEL_ROLES)]
    if not any(column.name for column in schema.columns):
        return prose
    titles = [column for column in prose if column.role is Role.TITLE and column.is_prose]
    named = [c for c in free if c.role is Role.TEXT and (c in prose or c.bulk > main.bulk / 4)]
    bodies = first_fit(
        [column for column in free if column not in titles],
        lambda c: c.name.casefold() == "text",
        lambda c: named and (c in named or c is main),
        lambda c: c in prose,
    )
    flags = "--text-column (repeatable)"
    if may_pair and len(bodies) == 2 and looks_paired(bodies[0].name, bodies[1].name):
        flags = "--text-column and --pair-column, since they look like a pair"
    return [*titles, schema.only(bodies, "the text", flags)] if bodies else titles


def _unnamed_pair(schema: Schema, free: list[Column]) -> TextColumns:
    """Without names, order decides, and only between two columns."""
    found = free if len(free) == 2 else [column for column in free if column.kind is Kind.PROSE]
    names = schema.trained_on
    astray = called(names.text, found[1:]) or called([names.label], found)
    astray = astray or [column for column in found if column.role is Role.LABEL]
    if len(found) != 2 or astray or schema.texts not in ([], found[:1]):
        problem = "the model takes pairs, and no column is plainly the second text"
        raise schema.question(problem, "--text-column and --pair-column")
    return TextColumns(found[:1], found[1])


def _alike(first: Column, second: Column) -> bool:
    """A title is much shorter than its body, and the texts of a pair are not."""
    if first.name or second.name:
        return looks_paired(first.name, second.name)
    shorter, longer = sorted(fmean(map(len, c.values or [""])) for c in (first, second))
    return longer < 2 * shorter
