"""Which column holds the label, or which hold the source and the target."""

import logging
from collections.abc import Sequence

from newtoncg.data.languages import language_of, side_of
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, USUAL_LABELS, Role
from newtoncg.data.schema.choice import Schema, best, called, first_fit
from newtoncg.data.schema.columns import Column, Kind
from newtoncg.data.schema.labels import label_key
from newtoncg.data.schema.numbers import readings
from newtoncg.data.schema.texts import main_text
from newtoncg.data.tables.rows import as_text

logger = logging.getLogger(__name__)

PAIRS_HINT = "If these are sentence pairs, add --task translate"
LABELS_HINT = "If these are labelled texts, leave out --task translate"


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
    found = found or _likeliest_classes(free, None if texts else main_text(free))
    paired = not known and sum(c.bulk > 0 and c.variety > 0.5 for c in schema.besides()) > 1
    what = f"the label. {PAIRS_HINT}" if paired else "the label"
    return schema.only(best(found, lambda c: c.share_in(known)), what, "--label-column")


def _named_labels(columns: list[Column]) -> list[Column]:
    """Return those with the plainest names, and their rivals: other classes, nearly so named."""
    found = first_fit(
        columns,
        lambda c: c.role is Role.LABEL,
        lambda c: c.role is Role.CATEGORY and c.values and not (side_of(c.name) and c.is_prose),
    )
    if len(found) != 1:
        return found
    role, cells = Role.CATEGORY if found[0].role is Role.LABEL else Role.GRADE, found[0].cells

    def differs(rival: Column) -> bool:
        pairs = {(as_text(a), as_text(b)) for a, b in zip(cells, rival.cells, strict=True)}
        return not len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})

    return found + [c for c in columns if c.role is role and c.has_classes and differs(c)]


def _likeliest_classes(columns: list[Column], text: Column | None) -> list[Column]:
    """Return the columns that best pass for classes: not ids, dates or measurements."""
    possible = [
        c
        for c in columns
        if c is not text and c.kind not in (Kind.EMPTY, Kind.DATE) and c.role is not Role.OTHER
        if 2 * len(c.values) >= len(c.cells) and not (c.role in TEXT_ROLES and c.variety > 0.5)
    ]
    if found := first_fit(possible, lambda c: c.has_classes, lambda c: c.repeats):
        return found
    # There are too few rows for most classes to come twice.
    short = [c for c in possible if (len(c.cells) < 30 or c.variety < 1) and not c.is_prose]
    unknown_words = short and all(c.bulk and not c.share_in(USUAL_LABELS) for c in short)
    if unknown_words and text and not (text.role or text.is_prose or " " in "".join(text.values)):
        return [text, *short]  # In two lists of words, either could be the label.
    return best(short, lambda c: (c.share_in(USUAL_LABELS), not c.is_counter))


def choose_score(schema: Schema) -> Column:
    """Return the column of numbers to learn: one that is named so, or else the only one."""
    free = schema.besides(*schema.texts)
    if given := [schema.label] if schema.label else called([schema.trained_on.label], free):
        if not any(map(readings, given[0].distinct)):
            raise schema.question(f"column {given[0]} holds no numbers", "--label-column")
        return given[0]
    found = first_fit(
        [column for column in free if column.mostly(readings) and not column.is_counter],
        lambda c: c.role is Role.LABEL,
        lambda c: c.role in LABEL_ROLES,
        lambda c: c.role is not Role.OTHER or len(schema.besides()) == 2,
    )
    column = schema.only(found, "the number to learn", "--label-column")
    if schema.trained_on.label and column.name.strip():
        logger.warning(
            "%s has no column %r, so column %s takes its place.",
            *(schema.source, schema.trained_on.label, column),
        )
    return column


def choose_sides(schema: Schema) -> tuple[Column, Column]:
    """Return the source and the target: by name, and last by order, the source first."""
    if schema.columns[2:] or any("." in column.name for column in schema.columns):
        schema.refuse_dialogue()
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
        raise schema.question(
            "the source must be one column, and the target another", "--text-column"
        )
    free = [column for column in schema.besides(*schema.texts, schema.label) if not column.is_key]

    def as_in_training(*names: str) -> Column | None:
        languages = set(filter(None, map(language_of, names)))  # `German` stands for `de`.
        found = called(names, free) or [c for c in free if language_of(c.name) in languages]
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
