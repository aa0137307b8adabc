"""Text cells → the text that a model sees, alike for training and for predicting."""

import unicodedata
from typing import Any

from newtoncg.data.limits import MAX_FIELD, field_too_long
from newtoncg.data.tables.rows import Table, as_text


def join_text(table: Table, line: int, cells: list[Any], columns: list[int]) -> str:
    """Return the row's text columns as one text."""
    parts = [clean_text(as_text(cells[column])) for column in columns]
    if max(map(len, parts)) > MAX_FIELD:
        raise field_too_long(table.place(line))
    return " ".join(filter(None, parts))


def clean_text(text: str) -> str:
    """Remove differences that cannot be seen: padding, no-break spaces, accents stored apart."""
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # Tokenizers reject half an emoji.
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\ufeff", "")
    return text.replace("\0", "").strip()
