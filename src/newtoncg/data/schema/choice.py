"""Which columns of a table hold the text, and which the label."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from newtoncg.data.names import LABEL_ROLES, USUAL_LABELS, Role
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Column
from newtoncg.data.schema.labels import label_key
from newtoncg.data.tables.rows import Row, Table, as_text, find_position
from newtoncg.data.wrong_task import PAIRS_HINT
from newtoncg.errors import InputError

_NAMED = 5  # columns in one sentence


class Columns:
    """Chooses columns by flag, then as in training, then by name or content, and asks in doubt."""

    def __init__(self, table: Table, sample: Sequence[Row], options: ReadOptions) -> None:
        self.source, self.options = table.source, options
        width = len(table.names)
        rows = [row for _, row in sample if len(row) == width] or [row for _, row in sample]
        # Each row once: copies would make texts repeat as labels do.
        distinct = dict.fromkeys(tuple(as_text(cell).strip() for cell in row) for row in rows)
        distinct.pop(tuple(table.names), None)
        self.all = [
            Column(i, name, [row[i] for row in distinct if row[i]], len(distinct))
            for i, name in enumerate(table.names)
        ]

    def label(self, known_labels: Sequence[str] = ()) -> Column:
        """Return the label column."""
        if asked := self._asked_label():
            return asked
        trained_on = self.options.trained_on
        texts = self._asked_texts() or called(trained_on.text, self.all)
        free = [column for column in self.all if column not in texts]
        known = {label_key(label) for label in known_labels}
        found = called([trained_on.label], free) or _named_labels(free)
        if known and not any(column.share_in(known) for column in found):
            found = [column for column in free if column.share_in(known) > 0.5] or found
        found = found or self._labels_by_content(free, text_given=bool(texts))
        if known:
            found = _best(found, lambda column: column.share_in(known))
        if len(found) != 1:
            paired = not known and sum(c.bulk > 0 and c.variety > 0.5 for c in self.all) > 1
            hint = f". {PAIRS_HINT}" if paired else ""
            self._refuse(f"{candidates(found)} the label{hint}", "--label-column")
        return found[0]

    def text(self, label: Column | None = None) -> list[Column]:
        """Return the columns whose cells, joined, make the text."""
        if asked := self._asked_texts():
            if label in asked:
                self._refuse(f"column {label} cannot be both label and text", "--text-column")
            return asked
        free = [column for column in self.all if column is not label]
        if trained := called(self.options.trained_on.text, free):
            return trained
        main = free[0] if len(free) == len(self.all) == 1 else self._main_text(free)
        if main is None:
            self._refuse("no column looks like the text", "--text-column")
        prose = [c for c in free if c is main or (c.is_prose and c.role not in LABEL_ROLES)]
        if not any(column.name for column in self.all):
            return prose
        titles = [column for column in free if column.role is Role.TITLE and column.is_prose]
        bodies = _bodies([column for column in free if column not in titles], prose, main)
        if len(bodies) > 1:
            self._refuse(f"{candidates(bodies)} the text", "--text-column (repeatable)")
        return titles + bodies

    def _labels_by_content(self, columns: list[Column], text_given: bool) -> list[Column]:
        """Return the columns that best pass for classes: not ids, dates or measurements."""
        main = None if text_given else self._main_text(columns)
        possible = [c for c in columns if c is not main and c.could_be_label]
        if repeating := [column for column in possible if column.repeats]:
            return _best(
                repeating, lambda c: (not c.is_prose, len(c.distinct) > 1, not c.is_measure)
            )
        # There are too few rows for most classes to come twice.
        short = [c for c in possible if (c.rows < 30 or c.variety < 1) and not c.is_prose]
        unknown_words = short and all(c.bulk and not c.share_in(USUAL_LABELS) for c in short)
        if unknown_words and main and _is_word_list(main):
            return [main, *short]  # Either side could be the label.
        return _best(short, lambda c: (c.share_in(USUAL_LABELS), not c.is_counter))

    @staticmethod
    def _main_text(columns: list[Column]) -> Column | None:
        plain = [column for column in columns if column.name.casefold() == "text"]
        worded = [c for c in columns if c.bulk and c.share_in(USUAL_LABELS) < 0.9]
        pool = plain or [column for column in worded if column.role not in LABEL_ROLES]
        return max(pool, key=lambda c: (len(c.distinct) > 1, c.bulk * c.variety**0.5), default=None)

    def _asked_texts(self) -> list[Column]:
        return [self._asked("--text-column", wanted) for wanted in self.options.text_column]

    def _asked_label(self) -> Column | None:
        wanted = self.options.label_column
        return self._asked("--label-column", wanted) if wanted else None

    def _asked(self, flag: str, wanted: str) -> Column:
        found = find_position(wanted, [column.name for column in self.all])
        if len(found) != 1:
            self._refuse(f"there is {'more than one' if found else 'no'} column {wanted!r}", flag)
        return self.all[found[0]]

    def _refuse(self, problem: str, flag: str) -> NoReturn:
        listing = [
            f"  {column}: {', '.join(repr(value[:30]) for value in column.distinct[:3]) or 'empty'}"
            for column in self.all[:50]
        ]
        advice = f"Choose with {flag}, by name or position. The columns are:"
        raise InputError("\n".join([f"{self.source}: {problem}. {advice}", *listing]))


def candidates(columns: list[Column]) -> str:
    """Start the sentence that says why no single column could be chosen."""
    if not columns:
        return "no column looks like"
    listing = " and ".join(map(str, columns[:_NAMED]))
    more = f" and {len(columns) - _NAMED:,} more" if len(columns) > _NAMED else ""
    return f"columns {listing}{more} could each be"


def called(names: Sequence[str], columns: list[Column]) -> list[Column]:
    """Return the column of each name, or none at all unless every name fits exactly one."""
    found = [[c for c in columns if c.name.strip().casefold() == n.casefold()] for n in names]
    return [fits[0] for fits in found] if all(names) and all(len(f) == 1 for f in found) else []


def _named_labels(columns: list[Column]) -> list[Column]:
    """Return the columns with the names that most plainly say "label"."""
    if plain := [column for column in columns if column.role is Role.LABEL]:
        return plain
    named = [column for column in columns if column.role is Role.CATEGORY and column.values]
    return [column for column in named if column.name.lower() != "target" or not column.is_prose]


def _is_word_list(column: Column) -> bool:
    """Whether a column holds single words, under a name that says nothing of them."""
    return not (column.role or column.is_prose or " " in "".join(column.distinct))


def _bodies(columns: list[Column], prose: list[Column], main: Column) -> list[Column]:
    """Return the candidates for the body of the text, in a table with a header."""
    if main.name.casefold() == "text":
        return [column for column in columns if column.name.casefold() == "text"]
    named = [c for c in columns if c.role is Role.TEXT and (c in prose or c.bulk > main.bulk / 4)]
    if not named:
        return [column for column in columns if column in prose]
    return named if main in named or main not in columns else [*named, main]


def _best(
    columns: list[Column], score: Callable[[Column], float | tuple[float, ...]]
) -> list[Column]:
    scores = [score(column) for column in columns]
    top = max(scores, default=None)
    return [column for column, value in zip(columns, scores, strict=True) if value == top]
