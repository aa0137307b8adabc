"""Which columns hold the text and the label, or the source and the target."""

import logging
from collections.abc import Sequence

from newtoncg.data.languages import Side, language_of, side_of
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, USUAL_LABELS, Role, looks_paired
from newtoncg.data.schema.choice import Schema, best, called, first_fit
from newtoncg.data.schema.columns import Column, Kind
from newtoncg.data.schema.labels import label_key
from newtoncg.data.schema.numbers import readings
from newtoncg.data.wrong_task import LABELS_HINT, PAIRS_HINT

logger = logging.getLogger(__name__)


def choose_label(schema: Schema, known_labels: Sequence[str] = ()) -> Column:
    """Return the column of classes. One with `known_labels` wins over a name without any."""
    if schema.label:
        return schema.label
    texts = schema.texts or called(schema.trained_on.text, schema.columns)
    free, known = schema.besides(*texts), set(map(label_key, known_labels))
    found = called([schema.trained_on.label], free) or first_fit(
        free,
        lambda c: c.role is Role.LABEL,
        lambda c: c.role is Role.CATEGORY and c.values and not (side_of(c.name) and _is_prose(c)),
    )
    if known and not any(column.share_in(known) for column in found):
        found = [column for column in free if column.share_in(known) > 0.5] or found
    found = found or _likeliest_classes(free, None if texts else _main_text(free))
    paired = not known and sum(c.bulk > 0 and c.variety > 0.5 for c in schema.besides()) > 1
    what = f"the label. {PAIRS_HINT}" if paired else "the label"
    return schema.only(best(found, lambda c: c.share_in(known)), what, "--label-column")


def choose_score(schema: Schema) -> Column:
    """Return the column of numbers to learn: one that is named so, or else the only one."""
    free = schema.besides(*schema.texts)
    if given := [schema.label] if schema.label else called([schema.trained_on.label], free):
        if not any(map(readings, given[0].distinct)):
            schema.refuse(f"column {given[0]} holds no numbers", "--label-column")
        return given[0]
    numeric = [c for c in free if c.mostly(readings) and not c.is_counter]
    found = first_fit(
        numeric,
        lambda c: c.role is Role.LABEL,
        lambda c: c.role in LABEL_ROLES,
        lambda c: c.role is not Role.OTHER and (c.name or not _is_row_key(c)),
        lambda c: len(schema.besides()) == 2,
    )
    column = schema.only(found, "the number to learn", "--label-column")
    if schema.trained_on.label and column.name.strip():
        logger.warning(
            "%s has no column %r, so column %s takes its place.",
            *(schema.source, schema.trained_on.label, column),
        )
    return column


def _is_row_key(column: Column) -> bool:
    """Whether the cells are whole numbers that rise from row to row."""
    whole = [int(value) for value in column.values if value.isdecimal() and len(value) < 20]
    return len(whole) == len(column.values) > 5 and whole == sorted(set(whole))


def choose_text(schema: Schema, *taken: Column | None) -> list[Column]:
    """Return the free columns whose cells, joined, make the text: titles, and then one body."""
    free = schema.besides(*taken)
    if given := schema.texts or called(schema.trained_on.text, free):
        return given
    main = free[0] if len(free) == len(schema.besides()) == 1 else _main_text(free)
    if main is None:
        schema.refuse("no column looks like the text", "--text-column")
    prose = [c for c in free if c is main or (_is_prose(c) and c.role not in LABEL_ROLES)]
    if not any(column.name for column in schema.columns):
        return prose
    titles = [column for column in prose if column.role is Role.TITLE and _is_prose(column)]
    named = [c for c in free if c.role is Role.TEXT and (c in prose or c.bulk > main.bulk / 4)]
    bodies = first_fit(
        schema.besides(*taken, *titles),
        lambda c: c.name.casefold() == "text",
        lambda c: named and (c in named or c is main),
        lambda c: c in prose,
    )
    if not bodies:
        return titles
    flags = "--text-column (repeatable)"
    if len(bodies) == 2 and looks_paired(bodies[0].name, bodies[1].name):
        flags = "--text-column and --pair-column, since they look like a pair"
    return [*titles, schema.only(bodies, "the text", flags)]


def _is_prose(column: Column) -> bool:
    return column.kind is Kind.PROSE and column.role is not Role.OTHER


def _main_text(columns: list[Column]) -> Column | None:
    """Return the column called `text`, or else the one with the most wording."""
    texts = first_fit(
        columns,
        lambda c: c.name.casefold() == "text",
        lambda c: c.bulk and c.role not in LABEL_ROLES and c.share_in(USUAL_LABELS) < 0.9,
    )
    return max(texts, key=lambda c: (len(c.distinct) > 1, c.bulk * c.variety**0.5), default=None)


def _likeliest_classes(columns: list[Column], text: Column | None) -> list[Column]:
    """Return the columns that best pass for classes: not ids, dates or measurements."""
    possible = [
        c
        for c in columns
        if c is not text
        and c.kind not in (Kind.EMPTY, Kind.DATE)
        and 2 * len(c.values) >= len(c.cells)
        and not (c.role is Role.OTHER or (c.role in TEXT_ROLES and c.variety > 0.5))
    ]
    if repeating := [column for column in possible if column.repeats]:
        return best(
            repeating, lambda c: (not _is_prose(c), len(c.distinct) > 1, c.kind != Kind.FRACTION)
        )
    # There are too few rows for most classes to come twice.
    short = [c for c in possible if (len(c.cells) < 30 or c.variety < 1) and not _is_prose(c)]
    unknown_words = short and all(c.bulk and not c.share_in(USUAL_LABELS) for c in short)
    if unknown_words and text and not (text.role or _is_prose(text) or " " in "".join(text.values)):
        return [text, *short]  # In two lists of words, either could be the label.
    return best(short, lambda c: (c.share_in(USUAL_LABELS), not c.is_counter))


def choose_sides(schema: Schema) -> tuple[Column, Column]:
    """Return the source and the target: by name, and last by order, the source first."""
    source, target = _given_sides(schema)
    source = source or _side(schema, "source", target, places=1 if target else 2)
    return source, target or _side(schema, "target", source, places=1)


def choose_source(schema: Schema) -> Column:
    """Return the source alone, from a table that need not have a target."""
    source, target = _given_sides(schema)
    free = [column for column in schema.besides(target) if side_of(column.name) != "target"]
    named = [column for column in free if column.role in TEXT_ROLES]
    written = [column for column in free if column.kind in (Kind.PROSE, Kind.WORDS)]
    alone = (texts[0] for texts in (named, written) if len(texts) == 1)
    return source or next(alone, None) or _side(schema, "source", target, places=2)


def _given_sides(schema: Schema) -> tuple[Column | None, Column | None]:
    """Return the source and the target as far as flags or the model name them."""
    if len(schema.texts) > 1:
        schema.refuse("the source must be one column, and the target another", "--text-column")
    free = schema.besides(*schema.texts, schema.label)
    source = schema.texts[0] if schema.texts else _as_in_training(schema.trained_on.text, free)
    return source, schema.label or _as_in_training([schema.trained_on.label], free)


def _as_in_training(names: Sequence[str], columns: list[Column]) -> Column | None:
    """Return the column of that name, or else the one of that language: `German` for `de`."""
    languages = set(filter(None, map(language_of, names)))
    same = [c for c in columns if language_of(c.name) in languages and not _is_key(c)]
    found = called(names, columns) or same
    return found[0] if len(found) == 1 else None


def _side(schema: Schema, side: Side, other: Column | None, places: int) -> Column:
    """Return the column for a side. Order decides only among as many as there are `places`."""
    free = [column for column in schema.besides(other) if not _is_key(column)]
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


def _is_key(column: Column) -> bool:
    """Whether a column numbers or dates its rows. Above words, `id` and `no` are languages."""
    coded = column.kind not in (Kind.PROSE, Kind.WORDS, Kind.EMPTY)
    return column.is_counter or (column.role is Role.OTHER and coded)
