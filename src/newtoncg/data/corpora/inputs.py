"""Texts to predict for, as a stream: plain lines, or a table in any format."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from newtoncg.data.names import TEXT_ROLES, plain_role
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.columns import Column, Schema
from newtoncg.data.schema.roles import TextColumns, choose_texts
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import Row, Table, peek
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

# Prose puts a space after its punctuation, except in numbers such as 1,000.
_DELIMITER = re.compile(r"\t|[;|](?=\S)|,(?=\S)(?!\d{3}\b)")
_LINE = TextColumns([Column(0, "text", [])])
_PAIR, _PAIR_NAMES = _LINE._replace(second=Column(1, "second_text", [])), ["text", "second_text"]


class Input(NamedTuple):
    """A text, with the line on which it starts and the cells of its row."""

    line: int
    text: str
    cells: list[Any]


@dataclass(frozen=True)
class Inputs:
    """The names of the columns, an item for every input, even an empty one, and the layout."""

    columns: list[str]
    items: Iterator[Input]
    layout: dict[str, object]
    texts: Sequence[Column] = ()  # those that make the text


def read_inputs(
    path: Path | None,
    options: ReadOptions,
    *,
    known_labels: Sequence[str] = (),
    choose: Callable[[Schema], TextColumns] | None = None,
) -> Inputs:
    """Open a file, or standard input for `None` or `-`. It closes when its items run out.

    With the model's `known_labels`, a file of "label, space, text" is told from plain lines.
    `choose` picks the text's column, in place of the usual rules.
    """
    source = None if path == Path("-") else path
    if source and source.is_dir():
        raise InputError(
            f"{source} is a folder, and this command reads one file. Gather the texts in a table, "
            "or one a line. To score a folder with one folder for each class, use evaluate."
        )
    with ExitStack() as stack:
        table = stack.enter_context(open_table(source, options, known_labels, columns=False))
        if table.layout["format"] == "lines" and options.trained_on_pairs:
            table, texts = replace(table, names=_PAIR_NAMES, rows=_paired(table, options)), _PAIR
        elif table.layout["format"] == "lines" or not table.names:
            rows = table.rows if options.format else _doubted(table, options)
            table, texts = replace(table, names=["text"], rows=rows), _LINE
        else:
            sample, rows = peek(table.rows)
            table, texts, schema = replace(table, rows=rows), _LINE, Schema(table, sample, options)
            if sample:
                texts = choose(schema) if choose else choose_texts(schema, schema.label)
                if table.names[1:]:
                    logger.info("%s: the text is column %s.", table.source, texts)
        names = [name or f"column_{i}" for i, name in enumerate(table.names, 1)]
        return Inputs(names, _items(table, texts, stack.pop_all()), table.layout, texts.all)


def _doubted(table: Table, options: ReadOptions) -> Iterator[Row]:
    """Pass plain lines on as they come, and warn if the first two look like the top of a table."""
    first = ""
    for index, (line, (text,)) in enumerate(table.rows):
        top = index == 0 and options.header is None and not _DELIMITER.search(text)
        if top and (plain_role(text) in TEXT_ROLES or options.trained_on.text_among([text])):
            logger.warning("%s: %r is answered too, unless you pass --header.", table.source, text)
        if index == 1 and {*_DELIMITER.findall(first)}.intersection(_DELIMITER.findall(text)):
            remedy = "Pass --text-column if it is a table, or --format lines if not"
            logger.warning("%s looks like a table, but is read as lines. %s.", table.source, remedy)
        first = text
        yield line, [text]


def _paired(table: Table, options: ReadOptions) -> Iterator[Row]:
    """Read each line as two texts with a tab between them, so that a pipe need not wait."""
    if [*options.text_column, options.pair_column] not in ([None], ["1", None], ["2"], ["1", "2"]):
        raise InputError(f"{table.source} is read as lines. To choose columns, pass --delimiter.")
    for line, (text,) in table.rows:
        if text.count("\t") != 1 and text.strip():
            raise InputError(
                f"{table.place(line)}: the model takes pairs, so a line must be two texts with "
                "a tab between them. For a table, pass --text-column and --pair-column."
            )
        yield line, [*text.split("\t"), ""][:2]


def _items(table: Table, texts: TextColumns, file: ExitStack) -> Iterator[Input]:
    empty = 0
    with file:
        for line, cells in table.rows:
            if len(cells) > len(table.names):
                cells = table.rejoin(cells, texts.all[-1].index)
            text, complete = texts.read(table, (line, cells))
            empty += not complete
            yield Input(line, text, cells)
    if empty:
        logger.warning("%s: %d of the inputs had no text.", table.source, empty)
