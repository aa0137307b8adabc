"""JSON Lines and JSON documents: records with named, possibly nested values."""

import json
import logging
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from newtoncg.data.limits import check_columns
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.rows import Row, Table, peek
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)


def read_json_lines(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return one record for each line that is not empty."""
    values = (
        (number, _parse(line.rstrip().removesuffix(","), number, name))
        for number, line in enumerate(lines, start)
        if line.strip()
    )
    return tabulate(values, name, "jsonl", "line")


def read_json(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return the records of a document: a list, bare or under a key, or a set of columns."""
    records = _find_records(_parse("\n".join(lines), start, name), name)
    return tabulate(enumerate(records, 1), name, "json", "record")


def _parse(text: str, line: int, name: str) -> Any:
    try:
        value = json.loads(text, strict=False)
        if "\\ud" in text or "\\uD" in text:  # Half an emoji, as cut tweets hold, is not Unicode.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {line + error.lineno - 1}: not valid JSON ({error.msg}: column "
            f"{error.colno}). Mend the line, or name the file's real format with --format."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{name}, line {line}: a JSON value is too deep or too long.") from None
    return value


def _find_records(document: Any, name: str) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    tables = [
        key
        for key, value in document.items()
        if value and isinstance(value, list) and isinstance(value[0], dict | list)
    ]
    if len(tables) > 1:
        raise InputError(f"{name} holds several tables: {', '.join(tables)}. Save each on its own.")
    if tables:
        return document[tables[0]]
    if all(isinstance(value, list) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip_longest(*values)]
    if not all(isinstance(value, dict) for value in values):
        return [document]
    if all(key.isdigit() for key in values[0]):  # pandas: {column: {row: cell}}
        return [{key: column.get(row) for key, column in document.items()} for row in values[0]]
    return values


def tabulate(records: Iterator[tuple[int, Any]], name: str, format: str, unit: str) -> Table:
    """Return records as rows, with a column for each key that the first of them use."""
    head, records = peek(records)
    if head and all(isinstance(record, list) for _, record in head):
        rows = ((n, record if isinstance(record, list) else [record]) for n, record in records)
        return Table(name, [], rows, {"format": format}, unit)
    # The fullest record sets the order, which tells a source from its target.
    flat = sorted((_flatten(record) for _, record in head), key=len, reverse=True)
    names = list(dict.fromkeys(key for record in flat for key in record)) or ["text"]
    check_columns(name, len(names))
    return Table(name, names, _rows(records, names, f"{name}, {unit}"), {"format": format}, unit)


def _rows(records: Iterable[tuple[int, Any]], names: list[str], place: str) -> Iterator[Row]:
    warned = False
    for number, record in records:
        values = _flatten(record)
        yield number, [values.pop(name, None) for name in names]
        if values and not warned:
            warned = True
            logger.warning("%s %d: the new key %r is left out.", place, number, next(iter(values)))


def _flatten(record: Any) -> dict[str, Any]:
    """Return nested objects' values under keys such as `user.name`; a bare value is a text."""
    if not isinstance(record, dict):
        return {"text": record}
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update({f"{key}.{inner}": cell for inner, cell in _flatten(value).items()})
        else:
            flat[key] = value
    return flat
