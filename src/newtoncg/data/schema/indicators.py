"""A column of 0 and 1 for each label, as spreadsheets and spaCy's `cats` objects have them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from newtoncg.data.corpora.examples import Skipped
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, Role, role_of, words_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.choice import Schema, called
from newtoncg.data.schema.columns import Column, Kind
from newtoncg.data.schema.labels import label_key
from newtoncg.data.schema.numbers import readings
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank

_WORDS = dict.fromkeys(("true", "yes", "y", "x"), True) | dict.fromkeys(
    ("false", "no", "n", ""), False
)
_FOLDED = "labels"


@dataclass(frozen=True)
class Indicators:
    """The label that the column at each index stands for.

    `plain` says that they are labels beyond doubt, and not a class beside some other switches.
    """

    labels: dict[int, str]
    plain: bool

    def fold(self, table: Table, rows: list[Row]) -> tuple[Table, list[Row], list[Skipped]]:
        """Put each row's list of labels in the first of these columns, and empty the others.

        A row with any other mark, such as a row of totals, is skipped.
        """
        first, folded, skipped = min(self.labels), [], []
        names = ["" if i in self.labels else name for i, name in enumerate(table.names)]
        names[first] = _FOLDED
        for line, cells in rows:
            marks = self._marks(cells)
            odd = next((i for i, mark in marks.items() if mark is None), None)
            if len(cells) > len(names):
                skipped.append(Skipped(line, f"{len(cells)} fields, not {len(names)}"))
            elif odd is not None:
                cell = as_text(cells[odd])[:30]
                skipped.append(Skipped(line, f"{cell!r} under {table.names[odd]!r} is not 0 or 1"))
            else:
                new = ["" if i in marks else cell for i, cell in enumerate(cells)]
                new[first] = [self.labels[i] for i, mark in marks.items() if mark]
                folded.append((line, new))
        layout = {**table.layout, "indicator_columns": [table.names[i] for i in self.labels]}
        return replace(table, names=names, layout=layout), folded, skipped

    def one_each(self, rows: list[Row]) -> bool:
        """Whether every row that is data has exactly one label."""
        marks = (list(self._marks(cells).values()) for _, cells in rows if not is_blank(cells))
        return all(None in row or row.count(True) == 1 for row in marks)

    def _marks(self, cells: list[Any]) -> dict[int, bool | None]:
        return {index: _mark(as_text(cells[index])) for index in self.labels}

    def options(self, options: ReadOptions) -> ReadOptions:
        """Return the options under which the folded table is read."""
        return replace(options, label_column=str(min(self.labels) + 1))


def find_indicators(
    table: Table, rows: list[Row], options: ReadOptions, known: Collection[str] = ()
) -> Indicators | None:
    """Return the indicator columns, unless a flag, the model or a name points to one column.

    `--label-column cats` names the columns `cats.a` and `cats.b` together.
    """
    schema = Schema(table, rows, replace(options, label_column=None))
    free = schema.besides(*schema.texts)
    binary = [column for column in free if _is_binary(column)]
    objects = defaultdict(list)
    for column in binary:
        objects[column.name.rpartition(".")[0].casefold()].append(column)
    if options.label_column:
        asked = objects.get(options.label_column.strip().casefold())
        return Indicators(_labels(asked), plain=True) if asked else None
    if len(binary) < 2 or called([schema.trained_on.label], free):
        return None
    for name, columns in objects.items():
        if len(columns) > 1 and (name == "cats" or role_of(name) in LABEL_ROLES):
            return Indicators(_labels(columns), plain=True)
    labels = _labels(binary)
    if known and set(map(label_key, known)) >= set(map(label_key, labels.values())):
        return Indicators(labels, plain=True)
    if any(_names_the_label(column, column in binary) for column in free):
        return None
    rivals = [column for column in free if column not in binary and _could_be_the_target(column)]
    return Indicators(labels, plain=len(binary) > 2 and not rivals)


@lru_cache(256)
def _mark(cell: str) -> bool | None:
    """Return whether a cell says yes or no, or `None` if it says neither."""
    numbers = set(readings(cell).values())
    return 1 in numbers if numbers in ({0}, {1}) else _WORDS.get(cell.strip().casefold())


def _is_binary(column: Column) -> bool:
    """A stray cell does not change what a column is for."""
    if not column.name.strip() or (column.role is Role.OTHER and not column.repeats):
        return False
    strays, rows = sum(_mark(value) is None for value in column.values), len(column.cells)
    return strays < len(column.values) and strays <= max(rows > 5, rows / 50)


def _names_the_label(column: Column, binary: bool) -> bool:
    named = column.role in (Role.LABEL, Role.CATEGORY) and bool(column.values)
    return named and not (binary and len(words_of(column.name)) > 1)  # as in `label_billing`


def _could_be_the_target(column: Column) -> bool:
    other = column.role in (Role.OTHER, *TEXT_ROLES) or column.kind in (Kind.PROSE, Kind.DATE)
    return (
        not other and len(column.distinct) > 1 and (column.repeats or column.kind is Kind.FRACTION)
    )


def _labels(columns: list[Column]) -> dict[int, str]:
    """Name each label as its column, less a shared start such as `cats.` or `label_`."""
    names = [column.name.strip() for column in columns]
    prefix, *others = {name[: name.rfind(".") + 1 or name.find("_") + 1] for name in names}
    generic = prefix.endswith(".") or role_of(prefix) in LABEL_ROLES
    start = len(prefix) if generic and not others and prefix not in names else 0
    return {column.index: name[start:] for column, name in zip(columns, names, strict=True)}
