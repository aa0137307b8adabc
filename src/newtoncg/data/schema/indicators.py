"""A column of 0 and 1 for each label, as spreadsheets and spaCy's `cats` objects have them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, Role, role_of, words_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.choice import Schema, called
from newtoncg.data.schema.columns import Column, Kind
from newtoncg.data.schema.labels import label_key
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank
from newtoncg.errors import InputError

_ON = {"1", "1.0", "1,0", "1.00", "true", "yes", "y", "x"}
_OFF = {"0", "0.0", "0,0", "0.00", "false", "no", "n", ""}
_MARKS = _ON | _OFF
_FOLDED = "labels"


@dataclass(frozen=True)
class Indicators:
    """The label that the column at each index stands for.

    `plain` says that they are labels beyond doubt, and not a class beside some other switches.
    """

    labels: dict[int, str]
    plain: bool

    def fold(self, table: Table, rows: list[Row]) -> tuple[Table, list[Row]]:
        """Put each row's list of labels in the first of these columns, and empty the others."""
        first, width = min(self.labels), len(table.names)
        names = ["" if i in self.labels else name for i, name in enumerate(table.names)]
        names[first] = _FOLDED
        folded = []
        for line, cells in rows:
            marks = {i: as_text(cells[i]).strip().casefold() for i in self.labels}
            if all(mark == table.names[i].casefold() for i, mark in marks.items()):
                continue  # the header again
            odd = next((i for i, mark in marks.items() if mark not in _MARKS), None)
            if odd is not None and len(cells) == width:
                raise InputError(
                    f"{table.place(line)}: column {table.names[odd]!r} marks a label by 0 or 1, "
                    f"but holds {marks[odd][:40]!r}. Correct the cell, or delete its row."
                )
            new = ["" if i in marks else cell for i, cell in enumerate(cells)]
            new[first] = [self.labels[i] for i, mark in marks.items() if mark in _ON]
            folded.append((line, new))
        layout = {**table.layout, "indicator_columns": [table.names[i] for i in self.labels]}
        return replace(table, names=names, layout=layout), folded

    def one_each(self, rows: list[Row]) -> bool:
        """Whether every row has exactly one label."""
        counts = (
            sum(as_text(cells[i]).strip().casefold() in _ON for i in self.labels)
            for _, cells in rows
            if not is_blank(cells)
        )
        return all(count == 1 for count in counts)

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
    rivals = [column for column in free if column not in binary and _could_be_classes(column)]
    return Indicators(labels, plain=len(binary) > 2 and not rivals)


def _is_binary(column: Column) -> bool:
    """A stray cell does not change what a column is for. It is refused later, by its line."""
    name = column.name.strip().casefold()
    if not name or (column.role is Role.OTHER and column.values and not column.repeats):
        return False
    strays = sum(value.casefold() not in _MARKS and value != column.name for value in column.values)
    few_values = sum(value.casefold() not in _MARKS for value in column.distinct) <= 2
    return bool(column.values) and few_values and 50 * strays <= len(column.cells)


def _names_the_label(column: Column, binary: bool) -> bool:
    named = column.role in (Role.LABEL, Role.CATEGORY) and bool(column.values)
    return named and not (binary and len(words_of(column.name)) > 1)  # as in `label_billing`


def _could_be_classes(column: Column) -> bool:
    other = column.role in (Role.OTHER, *TEXT_ROLES) or column.kind in (Kind.PROSE, Kind.DATE)
    return not other and len(column.distinct) > 1 and column.repeats


def _labels(columns: list[Column]) -> dict[int, str]:
    """Name each label as its column, less a shared start such as `cats.` or `label_`."""
    names = [column.name.strip() for column in columns]
    prefix, *others = {name[: name.rfind(".") + 1 or name.find("_") + 1] for name in names}
    generic = prefix.endswith(".") or role_of(prefix) in LABEL_ROLES
    start = len(prefix) if generic and not others and prefix not in names else 0
    return {column.index: name[start:] for column, name in zip(columns, names, strict=True)}
