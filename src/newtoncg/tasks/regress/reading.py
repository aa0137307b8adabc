"""A table → texts with a number each."""

from dataclasses import replace
from typing import Any

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.sifting import (
    all_rows,
    is_totals,
    report_skipped,
    report_unused,
    skip,
    table_path,
)
from newtoncg.data.corpora.two_files import open_labelled
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.choice import Schema
from newtoncg.data.schema.numbers import read_numbers, readings
from newtoncg.data.schema.roles import choose_score
from newtoncg.data.schema.texts import choose_texts
from newtoncg.data.tables.rows import Table, as_text
from newtoncg.errors import InputError

Scores = Examples[float]


def read_scores(source: str, options: ReadOptions) -> Scores:
    """Read a file. A row without a text or a number is skipped, with its reason."""
    with open_labelled(table_path(source, "numbers"), options) as (table, options):
        rows = all_rows(table, "a text and a number. Name what separates them with --delimiter")
    schema = Schema(table, rows, options)
    score = choose_score(schema)
    texts = choose_texts(schema, score)
    examples = Scores([], [], [], [], table.source, table.unit)
    layout, columns = texts.describe(table, schema, score)

    numbers, main = [], texts.main
    for line, cells in rows:
        if len(cells) > len(table.names):
            cells = _mend(table, line, cells, main, score.index)
        text, complete = texts.read(table, line, cells)
        number = table.text(line, cells, [score.index])
        fault = table.fault(cells, [main, score.index]) or (None if complete else "no text")
        if not (fault or readings(number)):
            fault = f"{number[:30]!r} is not a number" if number else "no number"
        elif line == rows[-1][0] and is_totals(cells):
            fault = "a row of totals"
        if fault:
            skip(examples, table, (line, cells), fault)
            continue
        examples.texts.append(text)
        examples.lines.append(line)
        numbers.append(number)
    report_skipped(source, examples, "row", "a text and a number")
    values = read_numbers(numbers, lambda row: examples.place(examples.lines[row]))
    examples = replace(examples, labels=values, layout=layout, columns=columns)
    report_unused(examples)
    return examples


def _mend(table: Table, line: int, cells: list[Any], main: int, at: int) -> list[Any]:
    """Put surplus fields back into the text, unless the delimiter may have cut the number."""
    parts = [as_text(cell).strip() for cell in cells[at:][: len(cells) - len(table.names) + 1]]
    halves = parts[-2:] if at > main else parts[:2]
    if table.layout.get("delimiter") == "," and readings(number := ",".join(halves)):
        raise InputError(
            f"{table.place(line)}: the comma in {number} also separates the columns. Put such "
            "numbers in quotes, or save the table with tabs or semicolons."
        )
    return table.rejoin(cells, main)
