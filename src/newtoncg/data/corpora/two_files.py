"""One table, or a file of texts beside a file of their labels → rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, plain_role
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Schema, first_fit
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank
from newtoncg.data.text.pairing import sides
from newtoncg.errors import InputError

_WHOLE_LINES = "If each whole line is a text's labels, pass --format lines"


def read_table(
    source: str, options: ReadOptions, known: Sequence[str] = (), limit: int | None = None
) -> tuple[Table, list[Row], ReadOptions]:
    """Read a table, or join one from `--labels`. The options that come with it name its columns."""
    if not options.labels:
        with open_table(Path(source), options, known) as table:
            return table, list(islice(table.rows, limit)), options
    paired = bool(options.pair_column or options.trained_on_pairs)
    inputs = read_inputs(Path(source), replace(options, label_column=None, trained_on_pairs=paired))
    texts, headed = list(inputs.items), bool(inputs.layout.get("header"))
    if texts and options.header is None and not headed and plain_role(texts[0].text) in TEXT_ROLES:
        texts, headed = texts[1:], True
    labels, at = _label_rows(options, len(texts) + 1 if headed else None)
    _check_alignment(source, options, [item.cells for item in texts], labels, at)
    firsts, seconds = sides([item.text for item in texts])
    rows = [
        (item.line, [first, *[second] * paired, cells[at]])
        for item, first, second, cells in zip(texts, firsts, seconds, labels, strict=False)
    ]
    names = ["text", *["second_text"] * paired, "label"]
    layout = {"format": "two files", "labels": options.labels}
    named = replace(options, text_column=("1",), label_column="label")
    named = replace(named, pair_column="2" if paired else None)
    return Table(source, names, iter(rows), layout, own_names=False), rows, named


def _label_rows(options: ReadOptions, if_headed: int | None) -> tuple[list[list[Any]], int]:
    """Return the rows and the labels' column. A header would make `if_headed` rows in all."""
    format = options.format if options.format == "lines" else None
    own = ReadOptions(encoding=options.encoding, header=options.header, format=format)
    with open_table(Path(str(options.labels)), own, columns=False) as table:
        rows = list(table.rows)
    if not rows:
        raise InputError(f"--labels {options.labels} has no rows.")
    if long := [line for line, cells in rows if len(cells) > len(table.names)]:
        raise InputError(f"{table.place(long[0])} has too many fields. {_WHOLE_LINES}.")
    if options.header is None and (table.layout["format"] == "lines" or not any(table.names)):
        # A lone column's name cannot be told from a label by its looks. pandas names it 0.
        first, *others = (as_text(cells[-1]).strip() for _, cells in rows)
        counted = len(rows) == if_headed and not is_blank(rows[-1][1])
        named = first not in others and (counted or plain_role(first) in LABEL_ROLES)
        if named or (counted and first == "0"):
            table, rows = replace(table, names=list(map(as_text, rows[0][1]))), rows[1:]
    schema = Schema(table, rows, ReadOptions(label_column=options.label_column))
    ids = len(table.names) == 2 and schema.columns[0].variety == 1
    found = first_fit(schema.columns, lambda c: c.role in LABEL_ROLES, lambda c: c.index or not ids)
    column = schema.label or schema.only(found, f"the label. {_WHOLE_LINES}", "--label-column")
    return [cells for _, cells in rows], column.index


def _check_alignment(
    source: str, options: ReadOptions, texts: list[list[Any]], labels: list[list[Any]], at: int
) -> None:
    """Rows pair by position, so refuse other counts, and ids that show another order."""
    common = min(len(texts), len(labels))
    if not all(map(is_blank, texts[common:] + labels[common:])):
        raise InputError(
            f"{source} has {len(texts):,} texts, but {options.labels} has {len(labels):,} rows. "
            "Each row of one must label the same row of the other. Look for a title, an empty row "
            "or a header that only one has."
        )
    own, theirs = (
        [[as_text(cell).strip() for cell in column] for column in zip(*rows[:common], strict=False)]
        for rows in (texts, labels)
    )
    for ids in theirs[:at] + theirs[at + 1 :]:
        if len(set(ids)) == common and ids not in own and set(ids) in map(set, own):
            raise InputError(
                f"{source} and {options.labels} have the same ids in different orders, but rows "
                "pair by position. Sort both by their ids."
            )
