"""A table → texts, each with the cell that holds its class, its set of labels or its number."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from newtoncg.data.corpora.examples import Examples, report_skipped
from newtoncg.data.corpora.two_files import read_table
from newtoncg.data.names import is_name
from newtoncg.data.options import NO_NAMES, ColumnNames, ReadOptions
from newtoncg.data.schema.choice import Schema
from newtoncg.data.schema.indicators import fold_indicators
from newtoncg.data.schema.label_sets import hot_positions, split_labels
from newtoncg.data.schema.labels import no_gold
from newtoncg.data.schema.numbers import readings
from newtoncg.data.schema.roles import PAIRS_HINT, choose_label, choose_score
from newtoncg.data.schema.texts import choose_texts
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

Target = Literal["label", "set of labels", "number"]

_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_RECORD_FORMATS = ("jsonl", "json", "parquet")  # An empty record is data; an empty line is not.


def read_labelled(
    source: str, options: ReadOptions, target: Target, known: Sequence[str] = ()
) -> Examples[Any]:
    """Return an example for each row that has a text and a `target`, and a reason for each other.

    `known` labels, a model's or a training file's, help to find the label's column.
    """
    if Path(source).is_dir():
        raise InputError(f"{source} is a folder, which can only give texts a class. Name a table.")
    table, rows, options = read_table(source, options, known)
    first = not known and options.trained_on == NO_NAMES  # No model has settled the task yet.
    other_tasks = f" If this is running text, add --task language-model. {PAIRS_HINT} and --target."
    table.require_columns(
        rows,
        f"a text and a {target}. Name what separates them with --delimiter, or pass --format "
        "label-text if the first word is the label. If another file has the labels, name it with "
        f"--labels.{other_tasks if first else ''}",
    )
    if target != "number":
        several = target == "set of labels"
        table, rows, options = fold_indicators(table, rows, options, known, several=several)
    schema = Schema(table, rows, options)
    label = choose_score(schema) if target == "number" else choose_label(schema, known)
    texts = choose_texts(schema, label, may_pair=first)
    at, main = label.index, max(texts.all, key=lambda column: column.bulk).index

    marks, names = table.layout.get("indicator_columns"), [c.name.strip() for c in texts.all]
    shown = f"{at + 1} {marks[0]!r} and {len(marks) - 1} more" if marks else str(label)
    unused = [str(column) for column in schema.besides(label, *texts.all) if column.values]
    layout = table.layout | {"label_column": shown, "text_column": list(map(str, texts.joined))}
    layout |= {"pair_column": str(texts.second)} if texts.second else {}
    columns = ColumnNames(tuple(names) if all(names) else (), label.name.strip())
    examples = Examples[Any](
        [], [], [], [], source, table.unit, layout | {"unused_columns": unused}
    )

    if target == "label" and not options.literal_labels:
        _unpack_bits([cells for _, cells in rows if len(cells) == len(table.names)], at, known)
    seen = Counter(table.text(*row, [at]) for row in rows if not table.fault(row, [at]))
    missing = no_gold(seen, known) if target == "label" and not options.literal_labels else ()
    seen.update(known)
    if target == "set of labels":
        seen.update(chain.from_iterable(split_labels(list(seen), known)[0]))
    for line, cells in rows:
        if len(cells) > len(table.names) and not marks:
            cells = _mend(table, (line, cells), main, at, seen, target)
        (text, complete), value = texts.read(table, (line, cells)), table.text(line, cells, [at])
        fault = table.fault((line, cells), [main, at]) or (None if complete else "no text")
        if line == rows[-1][0] and seen[value] < 2 and _TOTAL.fullmatch(as_text(cells[0]).strip()):
            fault = "a row of totals"
        if not (fault := fault or _lack(value, target, missing)):
            examples.add(line, text, cells[at])
        elif not is_blank(cells) or table.layout["format"] in _RECORD_FORMATS:
            examples.skip(line, fault)
    report_skipped(examples, len(examples), "row", f"a text and a {target}")
    if unused:
        logger.info(
            "%s: the label is column %s and the text is column %s. Not used: %s.",
            *(source, shown, texts, ", ".join(unused[:10])),
        )
    return replace(examples, columns=columns if table.own_names else NO_NAMES)


def _lack(value: str, target: Target, missing: Collection[str]) -> str | None:
    """Return why a cell holds no target. A set of labels may be empty."""
    if value in missing:
        return f"{value!r} means no label; --literal-labels keeps it"
    if target == "number" and value and not readings(value):
        return f"{value[:30]!r} is not a number"
    return None if value or target == "set of labels" else f"no {target}"


def _unpack_bits(rows: list[list[Any]], at: int, known: Sequence[str]) -> None:
    """Replace labels that are rows of 0 and 1 by the positions of their ones, in place."""
    if (hot := hot_positions([cells[at] for cells in rows])) and as_text(rows[0][at]) not in known:
        for cells, positions in zip(rows, hot, strict=True):
            cells[at] = positions


def _mend(
    table: Table, row: Row, main: int, at: int, seen: Collection[str], target: Target
) -> list[Any]:
    """Put a row's surplus fields among its labels if they are labels, and else into its text."""
    line, cells = row
    fields = [as_text(cell).strip() for cell in cells[at:][: len(cells) - len(table.names) + 1]]
    mended = table.rejoin(cells, main)
    if target == "number":
        number = ",".join(fields[-2:] if at > main else fields[:2])
        if table.layout.get("delimiter") == "," and readings(number):
            raise InputError(
                f"{table.place(line)}: the comma in {number} also separates the columns. Put such "
                "numbers in quotes, or save the table with tabs or semicolons."
            )
        return mended
    label = fields[-1 if at > main else 0]
    if not (others := [f for f in (fields[:-1] if at > main else fields[1:]) if f and f in seen]):
        return mended if label in seen or is_name(label) else cells
    # A digit may be the end of a number, and a phrase may be a note beside the table.
    doubtful = target == "label" and (others[0].isdigit() or others[0] == label)
    if doubtful or not all(field in seen or " " not in field for field in fields):
        return cells
    return [*cells[:at], fields, *cells[at + len(fields) :]]
