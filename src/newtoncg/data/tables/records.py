"""Records with named, possibly nested values → rows."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from newtoncg.data.limits import check_columns
from newtoncg.data.names import LABEL_ROLES, Role, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.annotations import annotated, studio_key
from newtoncg.data.tables.rows import Row, Table, as_text, find_position, is_list_of, is_turns, peek

logger = logging.getLogger(__name__)

_OFFSETS = {"start", "start_offset", "begin"}  # Such an object marks a span, and stays whole.


def tabulate(records: Iterator, name: str, form: str, unit: str, options: ReadOptions) -> Table:
    """Return numbered records as rows, with a column for each key that the first of them use."""
    if options.whole_lists:
        records = ((n, {"messages": each} if is_turns(each) else each) for n, each in records)
    (head, records), layout = peek(records), {"format": form}
    if all(isinstance(record, list) for _, record in head) and head:
        rows = ((n, record if isinstance(record, list) else [record]) for n, record in records)
        return Table(name, [], rows, layout, unit)
    studio = next(filter(None, (studio_key(record) for _, record in head)), None)
    # The fullest record sets the order, which tells a source from its target.
    flatten = partial(_flatten, whole_lists=options.whole_lists)
    flat = sorted((flatten(annotated(each, studio)[0]) for _, each in head), key=len, reverse=True)
    columns = defaultdict(list)
    for record in flat:
        for key, cell in record.items():
            columns[key].append(cell)
    names = list(columns) or ["text"]
    check_columns(name, len(names))
    if listed := None if options.whole_lists else _listed_texts(columns, options):
        logger.info("%s: each text in the lists of %r is a row.", name, listed)

    def spread() -> Iterator[Row]:
        warned = False
        for number, given in records:
            record, rejection = annotated(given, studio)
            if rejection and "answer" not in options.column_names:
                table.rejected[number] = rejection
            values = flatten(record)
            texts = values.get(listed or "")
            for text in texts if texts and isinstance(texts, list) else [texts]:
                yield number, [text if key == listed else values.get(key) for key in names]
            if not warned and (new := [key for key in values.keys() - names if values[key] != []]):
                warned = True
                logger.warning("%s: the new key %r is left out.", table.place(number), min(new))

    table = Table(name, names, spread(), layout, unit, names.index(listed) if listed else None)
    return table


def _flatten(record: Any, whole_lists: bool = False) -> dict[str, Any]:
    """Return nested objects' values under keys such as `user.name`; a bare value is a text."""
    if not isinstance(record, dict):
        return {"text": record}
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": cell for inner, cell in _flatten(value, whole_lists).items()}
        elif not whole_lists and is_list_of(value, dict) and all(map(_OFFSETS.isdisjoint, value)):
            flat |= {f"{key}.{inner}": cell for inner, cell in _merge(value).items()}
        else:
            flat[key] = value
    return flat


def _merge(objects: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the values of a list's objects, gathered in a list where a key has several."""
    found = defaultdict(list)
    for item in objects:
        spans = {key for key, v in item.items() if isinstance(v, dict) and _OFFSETS & v.keys()}
        for key, cell in _flatten({k: [v] if k in spans else v for k, v in item.items()}).items():
            found[key].append(cell)
    merged = {key: cells if cells[1:] else cells[0] for key, cells in found.items()}
    for key, cells in found.items():
        if is_list_of(cells, list):  # Annotators who agree give one label.
            merged[key] = cells[0] if cells.count(cells[0]) == len(cells) else list(chain(*cells))
    return merged


def _listed_texts(columns: dict[str, list[Any]], options: ReadOptions) -> str | None:
    """Return the text's column if its cells list whole texts, and not the parts of one.

    They do if its name is a plural, or if they are the phrases of classes that have a record each.
    """
    names = list(columns)
    if not (lists := [n for n in names if any(isinstance(cell, list) for cell in columns[n])]):
        return None
    asked = [names[i] for wanted in options.text_column for i in find_position(wanted, names)]
    labels = [name for name in names if role_of(name) in LABEL_ROLES]
    labels = [names[i] for i in find_position(options.label_column or "\0", names)] or labels
    text = max(
        asked or [name for name in names if name not in labels],
        key=lambda n: (n.lower() == "text", role_of(n) is Role.TEXT, len(as_text(columns[n]))),
        default="",
    )
    items = [item for cell in columns.get(text, []) if is_list_of(cell, str) for item in cell]
    single = [columns[n] for n in labels if n not in lists]
    if not items or (not single and (labels or (lists[1:] and not asked))):
        return None
    plural = text.lower().endswith("s")
    if 4 * sum(" " in item.strip() for item in items) <= len(items):  # words, or Chinese texts
        return text if plural and single and role_of(text) is Role.TEXT else None
    grouped = any(is_list_of(cells, str) and len(set(cells)) == len(cells) for cells in single)
    return text if plural or grouped else None
