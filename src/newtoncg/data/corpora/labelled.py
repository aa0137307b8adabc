"""A table → texts, each with the cell that holds its class, its set of labels or its number."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from newtoncg.data.corpora.examples import Examples, Skipped, report_skipped
from newtoncg.data.corpora.two_files import read_table
from newtoncg.data.names import SPREADSHEET_ERRORS, is_name
from newtoncg.data.options import NO_NAMES, NO_OPTIONS, ColumnNames, ReadOptions
from newtoncg.data.schema.columns import Schema
from newtoncg.data.schema.indicators import fold_indicators
from newtoncg.data.schema.labels import hot_positions, no_gold, split_labels
from newtoncg.data.schema.numbers import readings
from newtoncg.data.schema.roles import PAIRS_HINT, choose_label, choose_score, choose_texts
from newtoncg.data.tables.rows import Row, Table, as_text, cell_text, is_blank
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
    if not rows:
        raise InputError(f"{source} has no rows of data.")
    if len(table.names) < 2:
        Schema(table, rows, NO_OPTIONS).refuse_dialogue()
        tasks = f" If this is running text, add --task language-model. {PAIRS_HINT} and --target."
        raise InputError(
            f"{source}: found one column, but need a text and a {target}. Name what separates "
            "them with --delimiter, or pass --format label-text if the first word is the label. "
            f"If another file has the labels, name it with --labels.{tasks if first else ''}"
        )
    if target != "number":
        table, rows, options = fold_indicators(table, rows, options, known, target != "label")
    schema = Schema(table, rows, options)
    label = choose_score(schema) if target == "number" else choose_label(schema, known)
    texts = choose_texts(schema, label, may_pair=first)
    at, main = label.index, max(texts.all, key=lambda column: column.bulk).index

    marks, names = table.layout.get("indicator_columns"), [c.name.strip() for c in texts.all]
    shown = f"{at + 1} {marks[0]!r} and {len(marks) - 1} more" if marks else str(label)
    unused = [str(column) for column in schema.besides(label, *texts.all) if column.values]
    layout = table.layout | {"label_column": shown, "text_column": list(map(str, texts.joined))}
    layout |= {"pair_column": str(texts.second)} if texts.second else {}
    layout["unused_columns"] = unused
    columns = ColumnNames(tuple(names) if all(names) else (), label.name.strip())
    examples = Examples[Any]([], [], [], [], source, table.unit, layout, columns)

    loose = target == "label" and not options.literal_labels
    whole = [cells for _, cells in rows if len(cells) == len(table.names)]
    if loose and (hot := hot_positions([c[at] for c in whole])) and whole[0][at] not in known:
        for cells, positions in zip(whole, hot, strict=True):
            cells[at] = positions  # of the ones, in a row of 0 and 1
    seen = Counter(cell_text(cells[at]) for cells in whole)
    missing = no_gold(seen.keys() - {label.name, *SPREADSHEET_ERRORS}, known) if loose else ()
    seen.update(known)
    if target == "set of labels":
        seen.update(chain.from_iterable(split_labels(list(seen), known)[0]))
    for line, cells in rows:
        if len(cells) > len(table.names) and not marks:
            cells = _mend(table, (line, cells), main, at, seen, target)
        (text, complete), value = texts.read(table, (line, cells)), table.text(line, cells, [at])
        fault = table.fault((line, cells), [main, at]) or (None if complete else "no text")
        if line == rows[-1][0] and seen[value] < 2 and _TOTAL.fullmatch(as_text(cells[0]).strip()):
            fault = table.rejected.get(line, "a row of totals")
        if not (fault := fault or _lack(value, target, missing)):
            examples.add(line, text, cells[at])
        elif not is_blank(cells) or table.layout["format"] in _RECORD_FORMATS:
            examples.skipped.append(Skipped(line, fault))
    report_skipped(examples, len(examples), "row", f"a text and a {target}")
    if unused:
        used = f"{source}: the label is column {shown} and the text is column {texts}"
        logger.info("%s. Not used: %s.", used, ", ".join(unused[:10]))
    return examples if table.own_names else replace(examples, columns=NO_NAMES)


def _lack(value: str, target: Target, missing: Collection[str]) -> str | None:
    """Return why a cell holds no target. A set of labels may be empty."""
    if value in missing:
        return f"{value!r} means no label; --literal-labels keeps it"
    if target == "number" and value and not readings(value):
        return f"{value[:30]!r} is not a number"
    return None if value or target == "set of labels" else f"no {target}"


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
