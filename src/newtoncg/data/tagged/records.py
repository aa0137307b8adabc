"""A sentence a row: tokens and their tags, or a text and spans of its characters."""

from collections.abc import Sequence
from itertools import chain, product
from typing import Any, NamedTuple

from newtoncg.data.corpora.examples import Skipped
from newtoncg.data.names import TEXT_ROLES
from newtoncg.data.options import ColumnNames
from newtoncg.data.schema.columns import Column, Schema, best
from newtoncg.data.schema.labels import unpacked
from newtoncg.data.tables.rows import Row, Table, as_text
from newtoncg.data.tagged import schemes, spans
from newtoncg.data.tagged.conll import TOKEN_NAMES
from newtoncg.data.tagged.sentences import Tagged
from newtoncg.errors import InputError

_SPAN_NAMES = {"spans", "entities", "label", "labels", "annotations"}
_REFUSALS = ("reject", "ignore")


class Fields(NamedTuple):
    """The columns of the text and of its entities. `sure` says that no other task has this form."""

    text: Column
    label: Column
    sure: bool
    spans: bool
    prefixed: bool = True
    chunks: bool = False  # noun phrases and the like, which stand beside entities


def find_fields(schema: Schema) -> list[Fields]:
    """Return the likeliest text with each column that is likeliest to hold its entities."""
    texts = schema.texts[:1] or schema.columns[:50]  # A wider table is slow to search.
    labels, found = [schema.label] if schema.label else schema.columns[:50], []
    values = {column: list(map(unpacked, column.cells)) for column in {*texts, *labels}}
    lists = {column: list(map(_strings, cells)) for column, cells in values.items()}
    marked = {c for c in labels if any(map(spans.as_span, chain(*map(_items, values[c]))))}
    for text, label in product(texts, labels):
        raw = text is not label and any(isinstance(cell, str) for cell in values[text])
        if raw and label in marked:
            found.append(Fields(text, label, sure=True, spans=True))
        elif text is not label and _aligned(lists[text], lists[label]):
            prefixed = schemes.are_prefixed(tags := list(chain(*lists[label])))
            sure = (prefixed and "O" in tags) or (not raw and text.name.casefold() in TOKEN_NAMES)
            found.append(Fields(text, label, sure, False, prefixed, "B-NP" in tags))
        elif raw and label.name.casefold() in _SPAN_NAMES and all(v == [] for v in values[label]):
            found.append(Fields(text, label, sure=False, spans=True))

    def text_rank(fields: Fields) -> tuple[bool, bool, bool, int]:
        name = fields.text.name
        usual = name.casefold() in TOKEN_NAMES or fields.text.role in TEXT_ROLES
        return fields.sure, name in schema.trained_on.text, usual, fields.text.bulk

    def label_rank(fields: Fields) -> tuple[bool, ...]:
        name = fields.label.name
        named = "ner" in name.casefold() or "entit" in name.casefold()
        entities = named or (fields.prefixed and not fields.chunks)
        return fields.sure, name == schema.trained_on.label, entities, fields.prefixed

    found = best(best(found, label_rank), text_rank)
    return [fields for fields in found if fields.text is found[0].text]


def read_records(table: Table, rows: Sequence[Row], schema: Schema, known: str) -> Tagged:
    """Read the rows. `known` is the scheme of the training file, if this is another."""
    schema.refuse_dialogue()
    if not (found := find_fields(schema)):
        problem = 'found neither tokens with as many tags, nor a text with spans like [0, 3, "PER"]'
        raise schema.question(problem, "--text-column and --label-column")
    text, label = found[0].text, schema.only([f.label for f in found], "the tags", "--label-column")
    annotated, tagged, skipped = [], [], []
    for line, cells in rows:
        written, marks = as_text(cells[text.index]), unpacked(cells[label.index])
        fault = table.fault((line, cells), [text.index, label.index])
        if fault or not written.strip():
            skipped.append(Skipped(line, fault or "no text"))
        elif found[0].spans:
            annotated.append(spans.Annotated(line, table.place(line), written, _items(marks)))
        elif row := _row(_strings(unpacked(cells[text.index])), _strings(marks), table, line):
            tagged.append(row)
        else:
            skipped.append(Skipped(line, "no tags"))
    sentences, scheme = spans.to_sentences(annotated), schemes.SPANS
    if tagged:
        sentences, scheme = schemes.to_sentences(tagged, f"{table.source}, {table.unit}", known)
    shown = [column.name or str(column) for column in (text, label)]
    layout = table.layout | {"text_column": shown[0], "label_column": shown[1]}
    columns = ColumnNames((text.name,) if text.name else (), label.name)
    return Tagged(sentences, scheme, table.source, table.unit, skipped, layout, columns)


def _row(tokens: list[str], tags: list[str], table: Table, line: int) -> schemes.Row | None:
    if tags and (len(tokens) != len(tags) or "" in tags):
        counts = f"{len(tokens)} tokens have {sum(map(bool, tags))} tags"
        raise InputError(f"{table.place(line)}: {counts}. Give each token one.")
    tags = [tag for token, tag in zip(tokens, tags, strict=False) if token]
    return schemes.Row(list(filter(None, tokens)), tags, [line] * len(tags)) if tags else None


def _items(cell: Any) -> list[Any]:
    """Return a cell's spans, unwrapping spaCy's `entities`, less those rejected in Prodigy."""
    cell = cell.get("entities", cell) if isinstance(cell, dict) else cell
    items = cell if isinstance(cell, list) else [cell] * bool(as_text(cell).strip())
    return [i for i in items if not isinstance(i, dict) or i.get("answer") not in _REFUSALS]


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
