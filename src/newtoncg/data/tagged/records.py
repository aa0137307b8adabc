"""A sentence a row: tokens and their tags, or a text and spans of its characters."""

import ast
import json
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any, NamedTuple

from newtoncg.data.corpora.examples import Skipped
from newtoncg.data.names import TEXT_ROLES, role_of
from newtoncg.data.options import ColumnNames, ReadOptions
from newtoncg.data.tables.rows import Row, Table, as_text
from newtoncg.data.tagged import schemes
from newtoncg.data.tagged.conll import TOKEN_NAMES, find_column
from newtoncg.data.tagged.sentences import Sentence, Span, Tagged, check_length
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_STARTS = ("start", "start_offset", "start_char", "begin")
_ENDS = ("end", "end_offset", "end_char")
_LABELS = ("label", "labels", "type", "entity", "entity_group")
_SPAN_NAMES = {"spans", "entities", "label", "labels", "annotations"}


class Fields(NamedTuple):
    """The columns of the text and of its entities. `sure` says that no other task has this form."""

    text: int
    label: int
    spans: bool
    sure: bool = True


def find_fields(table: Table, head: Sequence[Row], options: ReadOptions) -> Fields | None:
    """Prefer tokens with prefixed tags, then spans, then any two lists of one length."""
    names, everything = table.names, range(len(table.names))
    if len(names) > 50:  # Too wide for a sentence a row, and slow to search.
        everything = range(0)
    texts = [find_column(n, "--text-column", names, table.source) for n in options.text_column[:1]]
    labels = [
        find_column(name, "--label-column", names, table.source)
        for name in filter(None, [options.label_column])
    ]
    rows = [cells for _, cells in head if len(cells) == len(names)]
    values = {i: [_unpacked(row[i]) for row in rows] for i in {*everything, *texts, *labels}}
    lists = {i: [_strings(cell) for cell in cells] for i, cells in values.items()}
    trained = options.trained_on

    def rank(fields: Fields) -> tuple[object, ...]:
        text, label = names[fields.text].casefold(), names[fields.label].casefold()
        tags = [tag for row in lists[fields.label] for tag in row]
        return (
            names[fields.label] == trained.label,
            names[fields.text] in trained.text,
            "ner" in label or "entit" in label,
            fields.spans or schemes.are_prefixed(tags),
            text in TOKEN_NAMES or role_of(text) in TEXT_ROLES,
            sum(map(len, map(as_text, values[fields.text]))) if fields.spans else 0,
            len({token for row in lists[fields.text] for token in row}),
            fields.label,
        )

    found = []
    spans = {i for i, cells in values.items() if any(map(_has_spans, cells))}
    for text, label in permutations(values, 2):
        if text not in (texts or [text]) or label not in (labels or [label]):
            continue
        raw = any(isinstance(cell, str) for cell in values[text])
        if label in spans and raw:
            found.append(Fields(text, label, spans=True))
        elif _aligned(lists[text], lists[label]):
            listed = not raw and names[text].casefold() in TOKEN_NAMES
            tags = [tag for row in lists[label] for tag in row]
            prefixed = schemes.are_prefixed(tags) and "O" in tags
            found.append(Fields(text, label, spans=False, sure=listed or prefixed))
        elif raw and names[label].casefold() in _SPAN_NAMES and _all_empty(values[label]):
            found.append(Fields(text, label, spans=True, sure=False))
    return max(found, key=lambda fields: (fields.sure, *rank(fields)), default=None)


def read_records(table: Table, rows: Iterable[Row], fields: Fields, known: str) -> Tagged:
    """Read the rows. `known` is the scheme of the training file, if this is another."""
    sentences, tagged, skipped = list[Sentence](), list[schemes.Row](), list[Skipped]()
    for line, cells in rows:
        text, label, place = cells[fields.text], _unpacked(cells[fields.label]), table.place(line)
        if fault := table.fault(cells, [fields.text, fields.label]):
            skipped.append(Skipped(line, fault))
        elif not as_text(text).strip():
            skipped.append(Skipped(line, "no text"))
        elif fields.spans:
            check_length(place, len(text := as_text(text)))
            sentences.append(Sentence(text, _spans(label, text, place), None, line))
        elif row := _row(_strings(_unpacked(text)), _strings(label), line, place):
            tagged.append(row)
        else:
            skipped.append(Skipped(line, "no tags"))
    scheme = schemes.SPANS
    if tagged:
        sentences, scheme = schemes.to_sentences(tagged, f"{table.source}, {table.unit}", known)
    names = [table.names[index] for index in fields[:2]]
    shown = [name or str(index + 1) for name, index in zip(names, fields[:2], strict=True)]
    layout = table.layout | {"text_column": shown[0], "label_column": shown[1]}
    columns = ColumnNames(tuple(filter(None, names[:1])), names[1])
    return Tagged(sentences, scheme, table.source, table.unit, skipped, layout, columns)


def _row(tokens: list[str], tags: list[str], line: int, place: str) -> schemes.Row | None:
    if not tags:
        return None
    if len(tokens) != len(tags) or "" in tags:
        raise InputError(
            f"{place}: {len(tokens)} tokens have {sum(map(bool, tags))} tags. Give each token one."
        )
    kept = [index for index, token in enumerate(tokens) if token]
    row = schemes.Row([tokens[i] for i in kept], [tags[i] for i in kept], [line] * len(kept))
    return row if kept else None


def _spans(cell: Any, text: str, place: str) -> list[Span]:
    spans = set()
    for item in _items(cell) if as_text(cell).strip() else ():
        if not (span := _span(item)):
            raise InputError(
                f"{place}: {as_text(item)[:60]!r} is not a span. Write [start, end, label], or an "
                "object with those keys."
            )
        start, end, label = span
        if not 0 <= start < end <= len(text):
            raise InputError(
                f"{place}: the span from {start} to {end} does not fit a text of {len(text)} "
                "characters. Count characters from 0, and end after the entity's last."
            )
        found = text[start:end]
        quoted = item.get("text", found) if isinstance(item, dict) else found
        if as_text(quoted).replace("\\n", " ").split() != found.replace("\\n", " ").split():
            raise InputError(
                f"{place}: the characters from {start} to {end} are {found[:40]!r}, not "
                f"{as_text(quoted)[:40]!r}. Count characters, not bytes or UTF-16 units."
            )
        if found.strip():
            start += len(found) - len(found.lstrip())
            spans.add(Span(start, start + len(found.strip()), label))
    return sorted(spans)


def _items(cell: Any) -> list[Any]:
    """Unwrap spaCy's `entities`."""
    if isinstance(cell, dict):
        cell = cell.get("entities", cell)
    return cell if isinstance(cell, list) else [cell]


def _span(item: Any) -> Span | None:
    if isinstance(item, dict):
        keys = (_STARTS, _ENDS, _LABELS)
        item = [next((item[key] for key in names if key in item), None) for names in keys]
    match item:
        case [int(start), int(end), [str(label)] | str(label), *_] if label.strip():
            return Span(start, end, label.strip())
        case [str(start), str(end), str(label)] if all(map(_is_offset, (start, end))):
            return None if label.isdigit() else _span([int(start), int(end), label])
    return None


def _is_offset(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def _has_spans(cell: Any) -> bool:
    return isinstance(cell, list | dict) and any(map(_span, _items(cell)))


def _all_empty(cells: Sequence[Any]) -> bool:
    return all(cell == [] for cell in cells)


def _aligned(tokens: Sequence[list[str]], tags: Sequence[list[str]]) -> bool:
    """Whether most rows have a tag for each of several tokens."""
    pairs = [(len(a), len(b)) for a, b in zip(tokens, tags, strict=True) if a and b]
    equal = [a for a, b in pairs if a == b]
    return 2 * len(equal) >= len(pairs) and 2 * sum(a > 1 for a in equal) > len(equal)


def _strings(cell: Any) -> list[str]:
    """Return a list's items, or a text's words. Objects are neither tokens nor tags."""
    if not isinstance(cell, list):
        return [] if isinstance(cell, dict) else as_text(cell).split()
    nested = any(isinstance(item, list | dict) for item in cell)
    return [] if nested else [as_text(item).strip() for item in cell]


def _unpacked(cell: Any) -> Any:
    """Read a list that a table holds as text, in JSON's or Python's spelling."""
    if isinstance(cell, str) and cell[:1] + cell[-1:] in ("[]", "{}"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        if "' '" in cell and "', '" not in cell:  # NumPy's spelling, which Python would join up.
            cell = cell.replace("' '", "', '").replace("'\n '", "', '")
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return json.loads(json.dumps(ast.literal_eval(cell)))
    return cell
