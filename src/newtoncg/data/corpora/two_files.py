"""A file of texts beside a file of their labels → one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.inputs import Input, read_inputs
from newtoncg.data.names import LABEL_ROLES, TEXT_ROLES, plain_role
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import Table, as_text, find_position, is_blank
from newtoncg.data.text.pairing import sides
from newtoncg.errors import InputError

_Cells = list[Any]


@contextmanager
def open_labelled(
    path: Path, options: ReadOptions, known: Sequence[str] = ()
) -> Iterator[tuple[Table, ReadOptions]]:
    """Open a table, or join one from `--labels`. The options that come with it name its columns."""
    if not options.labels:
        with open_table(path, options, known) as table:
            yield table, options
        return
    paired = bool(options.pair_column or options.trained_on_pairs)
    inputs = read_inputs(path, replace(options, label_column=None, trained_on_pairs=paired))
    texts = list(inputs.items)
    headed = bool(inputs.layout.get("header"))
    if texts and options.header is None and not headed and plain_role(texts[0].text) in TEXT_ROLES:
        texts, headed = texts[1:], True
    labels, at = _label_rows(options, len(texts) + 1 if headed else None)
    _check_alignment(path, options, texts, labels, at)

    firsts, seconds = sides([item.text for item in texts])
    rows = (
        (item.line, [first, *[second] * paired, cells[at]])
        for item, first, second, cells in zip(texts, firsts, seconds, labels, strict=False)
    )
    names = ["text", *["second_text"] * paired, "label"]
    table = Table(str(path), names, rows, {"format": "two files", "labels": options.labels})
    second = "second_text" if paired else None
    yield table, replace(options, text_column=("text",), pair_column=second, label_column="label")


def _label_rows(options: ReadOptions, if_headed: int | None) -> tuple[list[_Cells], int]:
    """Return the rows and the labels' column. A header would make `if_headed` rows in all."""
    format = options.format if options.format == "lines" else None
    own = ReadOptions(encoding=options.encoding, header=options.header, format=format)
    with open_table(Path(str(options.labels)), own, labelled=False) as table:
        rows, names = [cells for _, cells in table.rows], table.names
    if not rows:
        raise InputError(f"--labels {options.labels} has no rows.")
    unnamed = table.layout["format"] == "lines" or not any(names)
    if options.header is None and unnamed and _is_header(rows, if_headed):
        names, rows = list(map(as_text, rows[0])), rows[1:]
    found = list(range(len(names)))
    if options.label_column:
        found = find_position(options.label_column, names)
    elif len(found) > 1:
        found = [i for i in found if plain_role(names[i]) in LABEL_ROLES] or found
        if len(names) == len(found) == 2 and _are_ids([as_text(cells[0]) for cells in rows]):
            found = [1]
    if len(found) != 1:
        listing = ", ".join(f"{i} {name!r}" for i, name in enumerate(names[:20], 1))
        raise InputError(
            f"--labels {options.labels}: choose one column with --label-column ({listing}). "
            "If each whole line is a text's labels, pass --format lines."
        )
    if long := next((cells for cells in rows if len(cells) > len(names)), None):
        raise InputError(
            f"--labels {options.labels}: the row {repr(long)[:80]} has too many fields. "
            "If each whole line is a text's labels, pass --format lines."
        )
    return rows, found[0]


def _is_header(rows: list[_Cells], if_headed: int | None) -> bool:
    """A lone column's name cannot be told from a label by its looks. pandas names it 0."""
    first, *others = (as_text(cells[-1]).strip() for cells in rows)
    if len(rows) == if_headed and not is_blank(rows[-1]):
        return first == "0" or first not in others
    return plain_role(first) in LABEL_ROLES and first not in others


def _are_ids(values: list[str]) -> bool:
    return len(set(values)) == len(values)


def _check_alignment(
    path: Path, options: ReadOptions, texts: list[Input], labels: list[_Cells], at: int
) -> None:
    """Rows pair by position, so refuse other counts, and ids that show another order."""
    common = min(len(texts), len(labels))
    if not all(map(is_blank, [*(item.cells for item in texts[common:]), *labels[common:]])):
        raise InputError(
            f"{path} has {len(texts):,} texts, but {options.labels} has {len(labels):,} rows. Each "
            "row of one must label the same row of the other. Look for a title, an empty row or a "
            "header that only one has."
        )
    own = [*map(_column, zip(*(item.cells for item in texts[:common]), strict=False))]
    for index, ids in enumerate(map(_column, zip(*labels[:common], strict=False))):
        alike = [column for column in own if set(column) == set(ids)]
        if index != at and _are_ids(ids) and alike and ids not in alike:
            raise InputError(
                f"{path} and {options.labels} have the same ids in different orders, but rows pair "
                "by position. Sort both by their ids."
            )


def _column(cells: Sequence[Any]) -> list[str]:
    return [as_text(cell).strip() for cell in cells]
