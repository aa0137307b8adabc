"""Files of queries and texts: which column is which, and the pairs with their wrong texts."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.conversations import as_list
from newtoncg.data.corpora.examples import Examples, Skipped, report_skipped
from newtoncg.data.corpora.folders import TABLES, read_text, visible_files
from newtoncg.data.corpora.inputs import Input, Inputs, read_inputs
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.corpora.two_files import read_table
from newtoncg.data.names import LABEL_ROLES, Role, is_name
from newtoncg.data.options import ColumnNames, ReadOptions
from newtoncg.data.schema.columns import Column, Kind, Schema, called
from newtoncg.data.schema.roles import TextColumns, choose_texts
from newtoncg.data.tables.rows import cell_text
from newtoncg.data.text.cleaning import clean_text
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

Matches = Examples[tuple[str, ...]]  # A query's label is its text, and then any wrong ones.

_QUERY, _PASSAGE = "query|anchor|question", "passage|paragraph|document|context"
_NOUN = rf"s?([_ ](text|doc|ctx|{_PASSAGE})s?)?"
_POSITIVE, _NEGATIVE = f"pos(itive)?{_NOUN}", rf"(hard.)?neg(ative)?{_NOUN}(.?\d+)?"
_VERDICT, _CLASS = "(?i)label|score|relevan(t|ce)|is_duplicate", re.compile("[!-~]+").fullmatch
_NO, _YES = {"0", "0.0", "-1", "false", "no"}, {"1", "1.0", "true", "yes"}


def _named(columns: list[Column], *patterns: str) -> list[Column]:
    """Return the columns of texts, and not of classes, whose names fit, by order of pattern."""
    classes = [c for c in columns if c.has_classes and c.mostly(_CLASS) and patterns != (_QUERY,)]
    texts = [column for column in columns if column.bulk and column not in classes]
    return [c for p in patterns for c in texts if re.fullmatch(rf"(?i)({p})(\.text)?", c.name)]


def _passage(columns: list[Column]) -> list[Column]:
    """Return the column of texts to find, if the names show queries and their texts."""
    prose = [c for c in columns if c.is_prose or (c.kind is Kind.WORDS and not c.mostly(is_name))]
    return _named(columns, _QUERY) and (_named(columns, _POSITIVE) + _named(prose, _PASSAGE))[:1]


def are_matches(records: list[dict[str, Any]], options: ReadOptions) -> bool:
    """Whether a file starts with queries and their texts, and has nothing that may be a label."""
    names = records[0] if records and not options.label_column else {}
    if {"context", "answers.text"} <= {*names} and not (options.text_column or "label" in names):
        raise InputError("For SQuAD, add --task embed to find texts, or --task respond to answer.")
    columns = [Column(i, name, [r.get(name) for r in records]) for i, name in enumerate(names)]
    used = _named(columns, _QUERY) + _named(columns, _POSITIVE, _NEGATIVE, _PASSAGE)
    others = [c for c in columns if c not in used and not c.name.endswith("_scores")]
    labels = [c for c in others if c.role not in (Role.OTHER, Role.TITLE) and not c.is_key]
    if _named(columns, _POSITIVE) and not options.text_column:
        labels = [c for c in labels if c.role in LABEL_ROLES or re.fullmatch(_VERDICT, c.name)]
    alone = options.text_column and not options.pair_column
    return bool(_passage(columns)) and not (labels or alone)


def choose_searched(schema: Schema) -> TextColumns:
    """Where several columns could be the text to index, as in a list of FAQs, all of them are."""
    if not schema.texts and (passage := _passage(schema.columns)):
        return TextColumns(passage)
    with suppress(InputError):
        return TextColumns(choose_texts(schema, schema.label).all)
    prose = [c for c in schema.besides(schema.label) if c.is_prose]
    return TextColumns(prose) if prose else choose_texts(schema, schema.label)


def read_searched(source: Path, options: ReadOptions) -> Inputs:
    """Open the texts to index: lines, a table, or a folder with one text in each file."""
    if not source.is_dir():
        return read_inputs(source, options, choose=choose_searched)

    def items() -> Iterator[Input]:
        for number, path in enumerate(visible_files(source), 1):
            if path.suffix.lower() in TABLES:
                raise InputError(f"{path} is a table. Index it alone, or move it out.")
            text = clean_text(read_text(path, options.encoding))
            yield Input(number, text, [path.relative_to(source).as_posix()])

    return Inputs(["file"], items(), {"format": "folder"})


def records_of(inputs: Inputs) -> Iterator[dict[str, Any]]:
    """Yield each text to index, with its row's number and other cells. SQuAD repeats paragraphs."""
    names = [f"{n}_{i + 1}" if n in inputs.columns[:i] else n for i, n in enumerate(inputs.columns)]
    others = {n: i for i, n in enumerate(names) if [i] != [c.index for c in inputs.texts]}
    squad, last = {"question", "answers.text"} <= others.keys(), ""
    for row, (_, text, cells) in enumerate(inputs.items, 1):
        if text and not (squad and text == last):
            yield {"row": row, "text": text, "columns": {n: cells[i] for n, i in others.items()}}
        last = text


def read_matches(
    source: str | Path, options: ReadOptions, target: Path | None = None, flag: str = "--target"
) -> Matches:
    """Go by flags, then by names, and last by order. A list of right texts gives a row each.

    With a `target`, each of its lines is the text for that line of the source.
    """
    if target:
        pairs = read_pairs(source, options, target, flag)
        about = pairs.lines, pairs.skipped, pairs.source, pairs.unit, pairs.layout
        return Matches(pairs.sources, [(text,) for text in pairs.targets], *about)
    table, rows, _ = read_table(str(source), replace(options, whole_lists=True))
    schema = Schema(table, rows, options)
    free = [column for column in schema.besides(*schema.texts, schema.label) if not column.is_key]
    query = schema.texts or called(schema.trained_on.text, free) or _named(free, _QUERY)[:1]
    wrong = [column for column in _named(free, _NEGATIVE) if column not in query]
    free = [column for column in free if column not in query + wrong]
    right = [schema.pair] if schema.pair else called([schema.trained_on.label], free)
    right = right or _named(free, _POSITIVE, _PASSAGE, "answer")[:1]
    rest = _named([column for column in free if column not in right], ".*")
    if not (query and right) and len(rest) != 2 - bool(query) - bool(right):
        problem = "need a query and its text" if rows else "it has no rows"
        raise schema.question(problem, "--text-column and --pair-column")
    query, text = query or rest[:1], (right or rest)[-1]
    judging = [c for c in schema.columns if c is schema.label or re.fullmatch(_VERDICT, c.name)]
    verdicts = [c for c in judging if {*map(str.lower, c.distinct)} <= _NO | _YES]
    for column in (c for c in judging if c not in (*verdicts, *query, text)):
        logger.warning("%s: column %s is not 0 or 1, so every row is a match.", source, column)
    shown = {"text_column": query, "pair_column": [text], "wrong_texts": wrong}
    layout = table.layout | {key: list(map(str, columns)) for key, columns in shown.items()}
    logger.info("%s: column %s is to find column %s.", source, TextColumns(query), text)
    names = ColumnNames(tuple(column.name for column in query if column.name), text.name)
    found = Matches([], [], source=table.source, unit=table.unit, layout=layout, columns=names)
    for line, cells in rows:
        asked = table.text(line, cells, [column.index for column in query])
        texts, *others = (_texts_in(cells[column.index]) for column in (text, *wrong))
        denied = any(cell_text(cells[column.index]).lower() in _NO for column in verdicts)
        fault = table.fault((line, cells), [query[0].index, text.index])
        if fault := fault or ("no match" * denied if asked and texts else "an empty side"):
            found.skipped.append(Skipped(line, fault))
        for each in () if fault else texts:
            found.add(line, asked, (each, *(other for listed in others for other in listed)))
    report_skipped(found, len(found), "row", "a query and a text")
    return found


def _texts_in(cell: Any) -> list[str]:
    """Return a text, or those in a list, which may be of objects, or spelled out in a CSV file."""
    spelled = isinstance(cell, str) and re.fullmatch(r"""(?s)\[(["'{].*)?\]""", cell)
    items = listed if isinstance(listed := as_list(cell) if spelled else cell, list) else [cell]
    items = [[i.get("title"), i.get("text", i)] if isinstance(i, dict) else i for i in items]
    return list(filter(None, map(cell_text, items)))
