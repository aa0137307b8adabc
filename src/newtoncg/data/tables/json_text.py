"""JSON Lines and JSON documents → records."""

import json
import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

from newtoncg.data.limits import MAX_DEPTH, check_columns
from newtoncg.data.names import LABEL_ROLES, language_of, role_of
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.records import tabulate
from newtoncg.data.tables.rows import Table, choose_sheet, is_list_of, is_turns
from newtoncg.errors import InputError

_DECODER = json.JSONDecoder(strict=False)
COMMENT = re.compile(r"(?://|# ).*")
_GAP = re.compile(rf"(?:[\s,\ufeff]|{COMMENT.pattern})*+")  # between values
_HEADER_KEYS = ("columns", "column_names", "header", "headers", "fields")


def read_json_lines(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return the records on each line."""
    records = ((n, value) for n, line in enumerate(lines, start) for value in _parse(line, n, name))
    return tabulate(records, name, "jsonl", "line", options)


def read_json(lines: Iterator[str], start: int, name: str, options: ReadOptions) -> Table:
    """Return the records in one document, or in several values in a row, as `jq` prints them."""
    found = list(_parse("\n".join(lines), start, name))
    first = found[0] if found and options.whole_lists else None
    if any(map(is_turns, first.values() if isinstance(first, dict) else [first])):
        pass  # Each value is one conversation.
    elif len(found) == 1:
        found = _find_records(found[0], name, options.sheet, options)
    elif all(is_list_of(value, dict) for value in found):
        found = list(chain.from_iterable(found))
    found = [question for record in found for question in _questions(record)]
    return tabulate(enumerate(found, 1), name, "json", "record", options)


def _questions(record: Any) -> list[Any]:
    """Give each question in an article of SQuAD a record, as Hugging Face's copy has them."""
    match record:
        case {"paragraphs": [{"qas": list()}, *_] as parts}:
            title = {"title": record.get("title")}
            return [title | q for part in parts for q in _questions(part) if isinstance(q, dict)]
        case {"context": context, "qas": questions} if is_list_of(questions, dict):
            return [
                {"context": context, **each, "answers": {"text": _answer_texts(each)}}
                for each in questions
            ]
    return [record]


def _answer_texts(question: dict[str, Any]) -> list[Any]:
    answers = question.get("answers", [])
    return [answer.get("text") for answer in answers] if is_list_of(answers, dict) else []


def _parse(text: str, line: int, name: str) -> Iterator[Any]:
    """Yield the values in a text that starts on `line`."""
    end = 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        try:
            if end and text[start] not in "{[":
                raise json.JSONDecodeError("Extra data", text, start)
            value, end = _DECODER.raw_decode(text, start)
            if _depth(value) > MAX_DEPTH:
                raise RecursionError
        except json.JSONDecodeError as error:
            raise InputError(
                f"{name}, line {line + error.lineno - 1}: not valid JSON ({error.msg}: column "
                f"{error.colno}). Mend the line, or name the file's real format with --format."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{name}, line {line}: a JSON value is too deep or too long. The limit is "
                f"{MAX_DEPTH} levels of nesting."
            ) from None
        # Half an emoji, as cut tweets hold, is not Unicode.
        if text.find("\\ud", start, end) + text.find("\\uD", start, end) > -2:
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        yield value


def _depth(value: object) -> int:
    value = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _find_records(document: Any, name: str, wanted: str | None, options: ReadOptions) -> list[Any]:
    """Return a list of records, bare or under a key, or make one of columns or of classes."""
    if not isinstance(document, dict) or isinstance(document.get("text"), str):
        return document if isinstance(document, list) else [document]
    keys, values = list(document), list(document.values())
    tables = [key for key in keys if _lists_rows(document[key])]
    objects = [key for key in keys if isinstance(document[key], dict)]
    inside = list(document[objects[0]].values()) if len(objects) == 1 else []
    if any(map(_lists_rows, inside)) or (not keys[1:] and is_list_of(inside, list)):
        tables = tables or objects  # The records lie inside the only object.
    if wanted and len(choice := tables or keys) > 1:
        tables, wanted = [choice[choose_sheet(name, choice, wanted, "list")]], None
    if tables:
        key = tables[choose_sheet(name, tables, None, "list")]
        records = _find_records(document[key], name, wanted, options)
        header = [document[key] for key in _HEADER_KEYS if is_list_of(document.get(key), str | int)]
        if header and is_list_of(records, list):  # as pandas' `orient="split"`
            return [dict(zip(map(str, header[0]), row, strict=False)) for row in records]
        return records
    if all(isinstance(value, list) for value in values):
        if _are_classes(document) and not options.text_column:
            return [{"label": key, "text": text} for key in keys for text in document[key]]
        check_columns(name, len(keys))
        return [dict(zip(keys, row, strict=True)) for row in zip_longest(*values)]
    if not is_list_of(values, dict):
        return [document]
    if all(key.isdigit() for key in values[0]):  # pandas: {column: {row: cell}}
        return [{key: column.get(row) for key, column in document.items()} for row in values[0]]
    return values


def _lists_rows(value: object) -> bool:
    return isinstance(value, list) and is_list_of(value[:1], dict | list)


def _are_classes(lists: dict[str, list[Any]]) -> bool:
    """Whether the keys are classes with their texts, since none of the lists could hold labels."""
    roles = set(map(role_of, lists))
    named = any(roles) or (len(lists) == 2 and all(map(language_of, lists)))
    columns = named and len(set(map(len, lists.values()))) == 1
    phrases = ({t for t in v if " " in t} if is_list_of(v, str) else () for v in lists.values())
    worded = all(2 * len(p) > len(v) for p, v in zip(phrases, lists.values(), strict=True))
    return worded and len(lists) > 1 and not columns and roles.isdisjoint(LABEL_ROLES)
