"""The user's word on how a file is laid out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from newtoncg.errors import InputError

Format = Literal["csv", "jsonl", "json", "xlsx", "parquet", "fasttext", "label-text", "lines"]

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class ColumnNames:
    """What a training file called its text and its label; empty where it gave no names."""

    text: tuple[str, ...] = ()
    label: str = ""

    def text_among(self, names: Iterable[str]) -> bool:
        """Whether the text's columns are all among `names`, in any case."""
        present = {name.strip().casefold() for name in names}
        return bool(self.text) and present.issuperset(name.casefold() for name in self.text)


NO_NAMES = ColumnNames()


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is left out is worked out from the file's content.

    Parameters
    ----------
    text_column
        The column that holds the text: a name, or a position from 1. Repeat it to join several.
        To translate, the source.
    pair_column
        The column that holds the second text of a pair: a name, or a position from 1.
    label_column
        The column that holds the label: a name, or a position from 1. To translate, the target.
    labels
        A file with the label of each text, row for row, when DATA holds only the texts.
    literal_labels
        Take labels exactly as spelled: `Pos` and `pos` are two classes, and `a|b` is one.
    header
        Whether the first row names the columns.
    delimiter
        The character between columns; `tab` for a tab.
    quote
        The character that encloses a field; `none` if quotes are ordinary text.
    skip_rows
        How many lines or sheet rows stand above the table.
    sheet
        The sheet of a workbook, or the list in a JSON file: a name, or a position from 1.
    format
        `csv` is any delimited table, `label-text` is "label, space, text", and `lines` is one
        unlabelled text a line.
    encoding
        The text encoding, such as cp1252. A byte-order mark overrides it.
    trained_on
        A model's columns, which are preferred to a guess where the file has them. Not a flag.
    trained_on_pairs
        Whether that model takes pairs, whose second text is the last of its columns. Not a flag.
    whole_lists
        Whether a list in a record stays one cell, as the turns of a conversation must. Not a flag.
    """

    text_column: tuple[str, ...] = ()
    pair_column: str | None = None
    label_column: str | None = None
    labels: str | None = None
    literal_labels: bool = False
    header: bool | None = None
    delimiter: str | None = None
    quote: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    format: Format | None = None
    encoding: str = "utf-8"
    trained_on: ColumnNames = NO_NAMES
    trained_on_pairs: bool = False
    whole_lists: bool = False

    def __post_init__(self) -> None:
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"--skip-rows must be 0 or more, not {self.skip_rows}.")
        if self.delimiter in _SPELLED:
            object.__setattr__(self, "delimiter", _SPELLED[self.delimiter])
        delimiter, quote = self.delimiter, self.quote
        if delimiter is not None and not re.fullmatch(r"""[^\r\n"'\\]+""", delimiter):
            raise InputError(f"--delimiter cannot be {delimiter!r}. Try ',' or ';' or tab.")
        if quote not in (None, "none") and (quote[1:] or quote in f"\r\n\t ,;|{delimiter or ''}"):
            raise InputError(f"--quote must be a quotation mark or none, not {quote!r}.")

    @property
    def column_names(self) -> set[str]:
        """The columns asked for by name, in lower case."""
        asked = filter(None, (*self.text_column, self.pair_column, self.label_column))
        return {name.strip().casefold() for name in asked if not name.isdigit()}


NO_OPTIONS = ReadOptions()
