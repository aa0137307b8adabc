"""Telling a text file's format from its content; its name only breaks ties."""

import re
from collections import Counter
from collections.abc import Collection

from newtoncg.data.options import Format, ReadOptions
from newtoncg.data.tables.delimited import SEPARATOR_LINE
from newtoncg.data.tables.dialect import divided_share, guess_delimiter
from newtoncg.data.tables.header import Top
from newtoncg.data.tables.labelled_lines import is_fasttext, starts_with, starts_with_labels
from newtoncg.data.tables.pair_header import pair_header

_JSON_RECORD = re.compile(r'\{\s*".*\},?|\[\s*["\d].*["\d]\s*\],?')
_JSON_START = re.compile(r'\{\s*"|\[\s*(\{\s*"|\[|"|\]$)')


def guess_format(
    head: list[str], suffix: str, options: ReadOptions, labels: Collection[str], *, labelled: bool
) -> Format:
    """Return the format of a file that starts with the lines `head`.

    Unless the file must be `labelled`, it may be a list of sentences. Their commas and first words
    can be regular by chance, so they then count as structure only on firm evidence.
    """
    lines = [line.strip() for line in head if line.strip()]
    if options.delimiter or (lines and SEPARATOR_LINE.fullmatch(lines[0])):
        return "csv"
    if not lines:
        return "lines"
    if json := _json_format(lines, suffix):
        return json
    delimiter, rows = guess_delimiter(head, options)
    if options.translating:
        return "csv" if _is_pair_table(delimiter, rows, suffix, options, labelled) else "lines"
    stripped = [[cell.strip() for cell in row] for row in rows]
    divided = divided_share(rows) > 0.5
    prose = divided and not labelled and delimiter != "\t" and not _is_tight(rows)
    if divided and Top(stripped, options, labels).named_header() is not None:
        return "csv"
    if is_fasttext(lines):
        return "fasttext"
    firm = divided_share(rows) >= 0.8 and (not prose or suffix == ".csv")
    if firm and (delimiter == "\t" or _has_class_column(stripped, labels)):
        return "csv"
    if _is_label_text(lines, labels, labelled=labelled, even=firm and _is_even(rows)):
        return "label-text"
    asked = options.text_column or options.label_column or options.quote
    named = suffix in (".csv", ".tsv") and not prose
    return "csv" if asked or named or (labelled and divided) else "lines"


def _is_pair_table(
    delimiter: str, rows: list[list[str]], suffix: str, options: ReadOptions, paired: bool
) -> bool:
    """Whether a file has columns, or is one language's sentences, commas and all."""
    if options.text_column or options.label_column or options.quote:
        return True
    divided, named = divided_share(rows) > 0.5, suffix in (".csv", ".tsv")
    if not divided:
        return named
    if (
        delimiter == "\t"
        or pair_header([[c.strip() for c in r] for r in rows], options) is not None
    ):
        return True
    if paired:
        return named or delimiter == "|" or (_is_tight(rows) and divided_share(rows) >= 0.9)
    return named and _is_tight(rows)


def _is_label_text(
    lines: list[str], labels: Collection[str], *, labelled: bool, even: bool
) -> bool:
    if labelled:
        return starts_with(labels, lines) or (not even and starts_with_labels(lines))
    # With classes good and bad, "good film" and "bad film" are still texts to predict for.
    coded = {label for label in labels if not label.isalpha()}
    return len(lines) > 1 and starts_with(labels if len(lines) >= 10 else coded, lines)


def _json_format(lines: list[str], suffix: str) -> Format | None:
    records = sum(bool(_JSON_RECORD.fullmatch(line)) for line in lines)
    if lines[0].startswith("[") and not (len(lines) > 1 and _JSON_RECORD.fullmatch(lines[0])):
        return "json" if _JSON_START.match("".join(lines[:3])) else None
    if 2 * records > len(lines) > 1 and lines[0] != "{" and not lines[0].endswith("["):
        return "jsonl"
    if suffix in (".jsonl", ".ndjson"):
        return "jsonl"
    return "json" if _JSON_START.match("".join(lines[:3])) else None


def _is_tight(rows: list[list[str]]) -> bool:
    """Whether most rows have a delimiter that no space follows."""
    tight = sum(any(not cell.startswith(" ") for cell in row[1:]) for row in rows)
    return 2 * tight > len(rows)


def _is_even(rows: list[list[str]]) -> bool:
    return _is_tight(rows) and len(set(map(len, rows))) == 1


def _has_class_column(rows: list[list[str]], labels: Collection[str]) -> bool:
    """Whether the first or last fields are known labels, or repeat as labels do."""
    for edge in (0, -1):
        counts = Counter(row[edge].casefold() for row in rows if len(row) > 1)
        if 2 * sum(n for value, n in counts.items() if n > 1 or value in labels) > len(rows):
            return True
    return False
