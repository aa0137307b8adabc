"""Which column of a table holds the source, and which the target."""

from newtoncg.data.languages import Side, language_of, side_of
from newtoncg.data.names import TEXT_ROLES, Role
from newtoncg.data.schema.choice import Columns, called, candidates
from newtoncg.data.schema.columns import Column
from newtoncg.data.wrong_task import LABELS_HINT


class PairColumns(Columns):
    """Chooses by flag, then as in training, then by name, and last by order: the source first."""

    def sides(self) -> tuple[Column, Column]:
        """Return the source and the target."""
        source, target = self._given()
        source = source or self._find("source", target, places=1 if target else 2)
        return source, target or self._find("target", source, places=1)

    def text(self, label: Column | None = None) -> list[Column]:
        """Return the source alone, from a table that need not have a target."""
        source, target = self._given()
        if source:
            return [source]
        free = [column for column in self.all if side_of(column.name) != "target"]
        named = [column for column in free if column.role in TEXT_ROLES]
        written = [column for column in free if column.values and not column.is_coded]
        for texts in named, written:
            if len(texts) == 1 and texts[0] is not target:
                return texts
        return [self._find("source", target, places=2)]

    def _given(self) -> tuple[Column | None, Column | None]:
        """Return the source and the target as far as flags or the model name them."""
        sources, target = self._asked_texts(), self._asked_label()
        if len(sources) > 1 or target in sources:
            self._refuse("the source must be one column, and the target another", "--text-column")
        trained_on = self.options.trained_on
        free = [column for column in self.all if column not in (*sources, target)]
        source = sources[0] if sources else _as_in_training(trained_on.text, free)
        return source, target or _as_in_training((trained_on.label,), free)

    def _find(self, side: Side, other: Column | None, places: int) -> Column:
        """Return the column for a side. Order decides only among as many as there are `places`."""
        free = [column for column in self.all if column is not other and not _is_key(column)]
        worded = [column for column in free if _is_worded(column)]
        found = worded if len(free) > places and worded else free
        named = [column for column in found if side_of(column.name) == side]
        if len(named) == 1:
            return named[0]
        if not 0 < len(found) <= places:
            flag = "--text-column" if side == "source" else "--label-column"
            labelled = not worded and any(column.values for column in found)
            hint = f". {LABELS_HINT}" if labelled and other else ""
            self._refuse(f"{candidates(found)} the {side}{hint}", flag)
        return min(found, key=lambda column: side_of(column.name) is not None)


def _as_in_training(names: tuple[str, ...], columns: list[Column]) -> Column | None:
    """Return the column of that name, or else the one of that language: `German` for `de`."""
    languages = set(filter(None, map(language_of, names)))
    same = [c for c in columns if language_of(c.name) in languages and not _is_key(c)]
    found = called(names, columns) or same
    return found[0] if len(found) == 1 else None


def _is_key(column: Column) -> bool:
    """Whether a column numbers or dates its rows. Above words, `id` and `no` are languages."""
    coded = column.mostly(lambda cell: " " not in cell and any(map(str.isdigit, cell)))
    return column.is_counter or (column.role is Role.OTHER and coded)


def _is_worded(column: Column) -> bool:
    """Whether a column's words vary as sentences do, and not as tags, links or occasional notes."""
    varied = len(column.distinct) > max(1, column.rows / 5)
    return varied and column.bulk > 0 and not column.mostly(lambda cell: "://" in cell[:8])
