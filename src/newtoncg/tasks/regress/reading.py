"""A table → texts with a number each."""

from dataclasses import replace

from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.labelled import read_labelled
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.numbers import read_numbers
from newtoncg.data.tables.rows import cell_text

Scores = Examples[float]


def read_scores(source: str, options: ReadOptions) -> Scores:
    """Read a file. A row without a text or a number is skipped, with its reason."""
    rows = read_labelled(source, options, "number")
    cells = [c if isinstance(c, float) else cell_text(c) for c in rows.labels]
    delimiter = rows.layout.get("delimiter")
    values = read_numbers(cells, lambda row: rows.place(rows.lines[row]), delimiter)
    return replace(rows, labels=values)
