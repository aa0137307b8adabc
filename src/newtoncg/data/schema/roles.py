"""Which columns hold the text and the label, or the source and the target."""

import logging
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from newtoncg.data import names
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, USUAL_LABELS, Role, side_of
from newtoncg.data.schema.columns import Column, Kind, Schema, best, called, first_fit
from newtoncg.data.schema.labels import label_key
from newtoncg.data.schema.numbers import readings
from newtoncg.data.tables.rows import Row, Table
from newtoncg.data.text.pairing import join_pair

logger = logging.getLogger(__name__)

PAIRS_HINT = (
    "If these are sentence pairs, add --task translate; if prompts and their answers, --task "
    "respond; if queries and the texts to find, --task embed"
)
LABELS_HINT = "If these are labelled texts, leave out --task translate"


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
    if schema.lacks_pair:
        return _unnamed_pair(schema, free)
    joined = schema.texts or schema.listed or called(schema.trained_on.text, free)
    joined = joined or _guess_text(schema, free, may_pair)
    if may_pair and len(joined) == 2 and _alike(*joined):
        columns = f"{schema.source}: columns {joined[0]} and {joined[1]}"
        flags = f"--text-column {joined[0].index + 1} --pair-column {joined[1].index + 1}"
        logger.warning("%s look like a pair, but are joined. To compare, pass %s.", columns, flags)
    return TextColumns(joined, schema.pair)


def _main_text(columns: list[Column]) -> Column | None:
    """Return the column called `text`, or else the one with the most wording."""
    worded = [c for c in columns if c.bulk and c.role not in LABEL_ROLES]
    texts = called(["text"], columns) or [c for c in worded if c.share_in(USUAL_LABELS) < 0.9]
    return max(texts, key=lambda c: (len(c.distinct) > 1, c.bulk * c.variety**0.5), default=None)


def _guess_text(schema: Schema, free: list[Column], may_pair: bool) -> list[Column]:
    """Return the columns whose cells, joined, make the text: titles, and then one body."""
    schema.refuse_dialogue()
    main = free[0] if len(free) == len(schema.besides()) == 1 else _main_text(free)
    if main is None:
        raise schema.question("no column looks like the text", "--text-column")
    prose = [c for c in free if c is main or (c.is_prose and c.role not in LABEL_ROLES)]
    if not any(column.name for column in schema.columns):
        return prose
    titles = [c for c in free if c.role is Role.TITLE and c.kind in (Kind.PROSE, Kind.WORDS)]
    titles = [column for column in titles if column.is_prose or not column.repeats]
    named = [c for c in free if c.role is Role.TEXT and (c in prose or c.bulk > main.bulk / 4)]
    bodies = [c for c in free if c in named or c is main] if named else prose
    bodies = called(["text"], free) or [column for column in bodies if column not in titles]
    flags = "--text-column (repeatable)"
    if may_pair and len(bodies) == 2 and names.looks_paired(bodies[0].name, bodies[1].name):
        flags = "--text-column and --pair-column, since they look like a pair"
    return [*titles, schema.only(bodies, "the text", flags)] if bodies else titles


def _unnamed_pair(schema: Schema, free: list[Column]) -> TextColumns:
    """Without names, order decides, and only between two columns."""
    found = free if len(free) == 2 else [column for column in free if column.kind is Kind.PROSE]
    astray = called(schema.trained_on.text, found[1:]) or called([schema.trained_on.label], found)
    astray = astray or [column for column in found if column.role is Role.LABEL]
    if len(found) != 2 or astray or schema.texts not in ([], found[:1]):
        problem = "the model takes pairs, and no column is plainly the second text"
        raise schema.question(problem, "--text-column and --pair-column")
    return TextColumns(found[:1], found[1])


def _alike(first: Column, second: Column) -> bool:
    """A title is much shorter than its body, and the texts of a pair are not."""
    if first.name or second.name:
        return names.looks_paired(first.name, second.name)
    shorter, longer = sorted(fmean(map(len, c.values or [""])) for c in (first, second))
    return longer < 2 * shorter


def choose_label(schema: Schema, known_labels: Sequence[str] = ()) -> Column:
    """Return the column of classes. One with `known_labels` wins over a name without any."""
    if schema.label:
        return schema.label
    schema.refuse_dialogue()
    texts = schema.texts or called(schema.trained_on.text, schema.columns)
    free, known = schema.besides(*texts), set(map(label_key, known_labels))
    found = called([schema.trained_on.label], free) or _named_labels(free)
    if known and not any(column.share_in(known) for column in found):
        found = [column for column in free if column.share_in(known) > 0.5] or found
    found = found or _likeliest_classes(free, None if texts else _main_text(free))
    paired = not known and sum(c.bulk > 0 and c.variety > 0.5 for c in schema.besides()) > 1
    what = f"the label. {PAIRS_HINT}" if paired else "the label"
    if found[1:] and all(column.share_in(("0", "1", "-1")) == 1 for column in found):
        what = "the label. To learn them all, add --task multilabel"
    return schema.only(best(found, lambda c: c.share_in(known)), what, "--label-column")


def _named_labels(columns: list[Column]) -> list[Column]:
    """Return those with the plainest names, and their rivals: other classes, nearly so named."""
    named = [c for c in columns if c.values and not (side_of(c.name) and c.is_prose)]
    found = [c for c in named if c.role is Role.CATEGORY]
    found = [column for column in columns if column.role is Role.LABEL] or found
    for first in found[:1]:
        role = Role.CATEGORY if first.role is Role.LABEL else Role.GRADE
        for rival in (column for column in columns if column.role is role and column.has_classes):
            pairs = set(zip(map(str, first.cells), map(str, rival.cells), strict=True))
            if not len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())):
                found.append(rival)  # It does more than rename the same classes.
    return found


def _likeliest_classes(columns: list[Column], text: Column | None) -> list[Column]:
    """Return the columns that best pass for classes: not ids, dates or measurements."""
    filled = [c for c in columns if c is not text and 2 * len(c.values) >= len(c.cells) > 0]
    filled = [c for c in filled if c.kind is not Kind.DATE and c.role is not Role.OTHER]
    possible = [c for c in filled if not (c.role in TEXT_ROLES and c.variety > 0.5)]
    if repeating := [column for column in possible if column.repeats]:
        return [column for column in repeating if column.has_classes] or repeating
    # There are too few rows for most classes to come twice.
    short = [c for c in possible if (len(c.cells) < 30 or c.variety < 1) and not c.is_prose]
    unknown_words = short and all(c.bulk and not c.share_in(USUAL_LABELS) for c in short)
    if unknown_words and text and not (text.role or text.is_prose or " " in "".join(text.values)):
        return [text, *short]  # In two lists of words, either could be the label.
    return best(short, lambda c: (c.share_in(USUAL_LABELS), not c.is_key))


def choose_score(schema: Schema) -> Column:
    """Return the column of numbers to learn: one that is named so, or else the only one."""
    schema.refuse_dialogue()
    free = schema.besides(*schema.texts)
    if given := [schema.label] if schema.label else called([schema.trained_on.label], free):
        if not any(map(readings, given[0].distinct)):
            raise schema.question(f"column {given[0]} holds no numbers", "--label-column")
        return given[0]
    numeric = [column for column in free if column.mostly(readings)]
    found = first_fit(numeric, lambda c: c.role is Role.LABEL, lambda c: c.role in LABEL_ROLES)
    found = found or [column for column in numeric if not column.is_key]
    column = schema.only(found, "the number to learn", "--label-column")
    if schema.trained_on.label and column.name.strip():
        lack = f"{schema.source} has no column {schema.trained_on.label!r}"
        logger.warning("%s, so column %s takes its place.", lack, column)
    return column


def choose_sides(schema: Schema) -> tuple[Column, Column]:
    """Return the source and the target: by name, and last by order, the source first."""
    if schema.columns[2:] or any("." in column.name for column in schema.columns):
        schema.refuse_dialogue()
    source, target = _given_sides(schema)
    source = source or _side(schema, "source", target, places=1 if target else 2)
    return source, target or _side(schema, "target", source, places=1)


def choose_source(schema: Schema) -> TextColumns:
    """Return the source alone, from a table that need not have a target."""
    source, target = _given_sides(schema)
    free = [column for column in schema.besides(target) if side_of(column.name) != "target"]
    named = [column for column in free if column.role in TEXT_ROLES]
    written = [column for column in free if column.kind in (Kind.PROSE, Kind.WORDS)]
    alone = (texts[0] for texts in (named, written) if len(texts) == 1)
    return TextColumns([source or next(alone, None) or _side(schema, "source", target, places=2)])


def _given_sides(schema: Schema) -> tuple[Column | None, Column | None]:
    """Return the source and the target as far as flags or the model name them."""
    if len(schema.texts) > 1:
        raise schema.question("the source must be one column", "--text-column")
    free = [column for column in schema.besides(*schema.texts, schema.label) if not column.is_key]

    def as_in_training(*old: str) -> Column | None:
        languages = set(filter(None, map(names.language_of, old)))  # `German` stands for `de`.
        found = called(old, free) or [c for c in free if names.language_of(c.name) in languages]
        return found[0] if len(found) == 1 else None

    source = schema.texts[0] if schema.texts else as_in_training(*schema.trained_on.text)
    return source, schema.label or as_in_training(schema.trained_on.label)


def _side(schema: Schema, side: str, other: Column | None, places: int) -> Column:
    """Return the column for a side. Order decides only among as many as there are `places`."""
    free = [column for column in schema.besides(other) if not column.is_key]
    # Sentences vary, unlike tags and occasional notes.
    varied = [c for c in free if len(c.distinct) > max(1, len(c.cells) / 5)]
    worded = [c for c in varied if c.bulk and not c.mostly(lambda cell: "://" in cell[:8])]
    found = worded if len(free) > places and worded else free
    if len(named := [column for column in found if side_of(column.name) == side]) == 1:
        return named[0]
    if 0 < len(found) <= places:
        return min(found, key=lambda column: side_of(column.name) is not None)
    labelled = other and not worded and any(column.values for column in found)
    what = f"the {side}. {LABELS_HINT}" if labelled else f"the {side}"
    return schema.only(found, what, "--text-column" if side == "source" else "--label-column")
