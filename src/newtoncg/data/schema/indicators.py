"""A column of 0 and 1 for each label, as spreadsheets and spaCy's `cats` objects have them."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, Role, role_of, words_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Column, Kind, Schema, called
from newtoncg.data.schema.labels import Marked, label_key
from newtoncg.data.schema.numbers import readings
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank

Labels = Collection[str]

_WORDS = {"true": 1, "yes": 1, "y": 1, "x": 1, "false": 0, "no": 0, "n": 0}
_WORDS |= dict.fromkeys(("", "nan", "na", "n/a", "null", "?"), -1)


def fold_indicators(
    table: Table, rows: list[Row], options: ReadOptions, known: Labels = (), several: bool = False
) -> tuple[Table, list[Row], ReadOptions]:
    """Gather each row's marks in the first indicator column, which the new options name.

    Columns that may be other switches are left alone, unless `several` labels are wanted or each
    row marks one. A blank or -1 is unknown in a column that also has 0, and otherwise it is 0.
    """
    columns, sure = _find(Schema(table, rows, replace(options, label_column=None)), options, known)
    labels = _labels(columns) if columns else {}
    marks = [{i: _mark(as_text(cells[i])) for i in labels} for _, cells in rows]
    given = ([*m.values()] for m, row in zip(marks, rows, strict=True) if not is_blank(row[1]))
    if not labels or not (sure or several or all(None in m or m.count(1) == 1 for m in given)):
        return table, rows, options
    first, folded = min(labels), []
    with_zeros = {i for row in marks for i, mark in row.items() if mark == 0}
    for (line, cells), row in zip(rows, marks, strict=True):
        if odd := [i for i, mark in row.items() if mark is None]:
            cell, name = as_text(cells[odd[0]])[:30], table.names[odd[0]]
            table.rejected[line] = f"{cell!r} under {name!r} is not 0 or 1"
        marked = Marked(labels[i] for i, mark in row.items() if mark == 1)
        marked.unknown = [labels[i] for i in with_zeros if row[i] == -1]
        new = [marked if i == first else "" if i in row else cell for i, cell in enumerate(cells)]
        folded.append((line, new))
    names = ["" if i in labels else name for i, name in enumerate(table.names)]
    layout = {**table.layout, "indicator_columns": [table.names[i] for i in labels]}
    options = replace(options, label_column=str(first + 1))
    return replace(table, names=names, layout=layout), folded, options


def _find(schema: Schema, options: ReadOptions, known: Labels) -> tuple[list[Column], bool]:
    """Return the indicator columns, and whether they are labels beyond doubt.

    `--label-column cats` names the columns `cats.a` and `cats.b` together.
    """
    free, objects = schema.besides(*schema.texts), defaultdict(list)
    for column in (binary := list(filter(_is_binary, free))):
        objects[column.name.rpartition(".")[0].casefold()].append(column)
    if options.label_column:
        return objects[options.label_column.strip().casefold()], True
    if len(binary) < 2 or called([schema.trained_on.label], free):
        return [], False
    for name, columns in objects.items():
        if len(columns) > 1 and (name == "cats" or role_of(name) in LABEL_ROLES):
            return columns, True
    if set(map(label_key, known)) >= set(map(label_key, _labels(binary).values())):
        return binary, True
    named = [c for c in free if c.role in (Role.LABEL, Role.CATEGORY) and c.values]
    if any(c not in binary or len(words_of(c.name)) == 1 for c in named):  # not `label_billing`
        return [], False
    others = [c for c in free if c not in binary and c.role not in (Role.OTHER, *TEXT_ROLES)]
    rival = any(c.has_classes or (c.kind is Kind.FRACTION and c.distinct[1:]) for c in others)
    return binary, len(binary) > 2 and not rival


@lru_cache(256)
def _mark(cell: str) -> int | None:
    """Return 1 for yes, 0 for no, -1 for a blank or -1, and `None` for anything else."""
    numbers = set(readings(cell).values())
    return int(*numbers) if numbers in ({0}, {1}, {-1}) else _WORDS.get(cell.strip().casefold())


def _is_binary(column: Column) -> bool:
    """A stray cell does not change what a column is for."""
    if not column.name.strip() or (column.role is Role.OTHER and not column.repeats):
        return False
    strays, rows = sum(_mark(value) is None for value in column.values), len(column.cells)
    return strays < len(column.values) and strays <= max(rows > 5, rows / 50)


def _labels(columns: list[Column]) -> dict[int, str]:
    """Name each label as its column, less a shared start such as `cats.` or `label_`."""
    names = [column.name.strip() for column in columns]
    prefix, *others = {name[: name.rfind(".") + 1 or name.find("_") + 1] for name in names}
    generic = prefix.endswith(".") or role_of(prefix) in LABEL_ROLES
    start = len(prefix) if generic and not others and prefix not in names else 0
    return {column.index: name[start:] for column, name in zip(columns, names, strict=True)}
