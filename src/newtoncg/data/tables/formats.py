"""Telling a text file's format from its content; its name only breaks ties."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import dropwhile
from pathlib import Path

from newtoncg.data.names import FASTTEXT_PREFIX, USUAL_LABELS, is_number, plain_role
from newtoncg.data.options import Format, ReadOptions
from newtoncg.data.tables.delimited import SEPARATOR_LINE
from newtoncg.data.tables.dialect import DELIMITERS, divided_share, guess_delimiter, is_tight
from newtoncg.data.tables.foreign import refuse_markup
from newtoncg.data.tables.header import Top
from newtoncg.data.tables.json_text import COMMENT
from newtoncg.data.tables.lines import SENTENCE_OPENERS

_JSON_RECORD = re.compile(r'\{\s*".*\},?|\[\s*["\d].*["\d]\s*\],?')
_JSON_START = re.compile(r'\{\s*"|\[\s*(\{\s*"|\[(?![a-z]\w*\]\])|"|\]$)')
_FASTTEXT_LINE = re.compile(rf"^{FASTTEXT_PREFIX}|\s{FASTTEXT_PREFIX}\S+$")
_CODE = re.compile(r"[^\W_]+([_:][^\W_]+)+")  # card_arrival, NUM:dist


def guess_format(
    head: list[str], name: str, options: ReadOptions, labels: Collection[str], *, labelled: bool
) -> Format:
    """Return the format of a file that starts with the lines `head`.

    Unless the file must be `labelled`, it may be a list of sentences. Their commas and first words
    can be regular by chance, so they then count as structure only on firm evidence.
    """
    lines = [line.strip() for line in head if line.strip()]
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if options.delimiter or (lines and SEPARATOR_LINE.fullmatch(lines[0])):
        return "csv"
    if not lines:
        return "lines"
    if json := _json_format(lines, suffix):
        return json
    refuse_markup(head, name, suffix, labelled=labelled)
    delimiter, rows = guess_delimiter(head, options)
    share, tight = divided_share(rows), is_tight(rows)
    divided, named = share > 0.5, suffix in (".csv", ".tsv")
    may_be_table = labelled or tight or delimiter == "\t" or not divided
    header = Top(rows, options, labels).named_header() if divided else None
    if header is not None and (may_be_table or named or _names_text(rows[header], options)):
        return "csv"
    if options.translating:
        sure = delimiter == "\t" or (labelled and (delimiter == "|" or (tight and share >= 0.9)))
    else:
        if 2 * sum(bool(_FASTTEXT_LINE.search(line)) for line in lines) > len(lines):
            return "fasttext"
        firm = share >= 0.8 and (may_be_table or suffix == ".csv")
        if firm and (delimiter == "\t" or _has_classes(rows, labels, repeats=labelled or named)):
            return "csv"
        even = firm and tight and len(set(map(len, rows))) == 1
        if _starts_with(labels, lines, labelled) or (
            labelled and not even and _has_label_words(lines)
        ):
            return "label-text"
        sure = labelled
    asked = options.text_column or options.label_column or options.quote
    return "csv" if asked or (named and may_be_table) or (divided and sure) else "lines"


def _names_text(row: list[str], options: ReadOptions) -> bool:
    """Whether a header is beyond doubt: `id, text` is one, but `Thanks, user` is a text."""
    usual = all(plain_role(cell.strip()) for cell in row)
    return usual or options.translating or options.trained_on.text_among(row)


def _json_format(lines: list[str], suffix: str) -> Format | None:
    lines = list(dropwhile(COMMENT.match, lines)) or lines
    records = [bool(_JSON_RECORD.fullmatch(line)) for line in lines]
    starts, named = _JSON_START.match("".join(lines[:3])), suffix in (".jsonl", ".ndjson")
    if starts and not (records[0] and (len(lines) > 1 or (named and lines[0][0] == "{"))):
        return "json"
    return "jsonl" if starts or named or 2 * sum(records) > len(lines) > 1 else None


def _has_classes(rows: list[list[str]], labels: Collection[str], *, repeats: bool) -> bool:
    """Whether the first or last fields are known labels, or with `repeats` recur as they do."""
    for edge in (0, -1):
        counts = Counter(row[edge].strip().casefold() for row in rows if len(row) > 1)
        classes = (n for value, n in counts.items() if (repeats and n > 1) or value in labels)
        if 2 * sum(classes) > len(rows):
            return True
    return False


def _starts_with(labels: Collection[str], lines: list[str], labelled: bool) -> bool:
    """Whether nearly every line is one of `labels`, which are in lower case, and then a text."""
    if not labelled and len(lines) < 10:
        # With classes good and bad, "good film" and "bad film" are still texts to predict for.
        labels = {label for label in labels if not label.isalpha() and len(lines) > 1}
    parts = [line.split(maxsplit=1) for line in lines]
    return sum(len(p) == 2 and p[0].casefold() in labels for p in parts) >= 0.9 * len(lines)


def _has_label_words(lines: list[str]) -> bool:
    """Whether the lines' first words behave like labels, and not like the starts of sentences."""
    words = Counter(line.split(maxsplit=1)[0] for line in lines)

    def mostly(chosen: Iterator[str]) -> bool:
        return 2 * sum(words[word] for word in chosen) > len(lines)

    if mostly(w for w in words if w.casefold() in USUAL_LABELS or _CODE.fullmatch(w)):
        return True
    if mostly(w for w in words if set(w) & set(DELIMITERS)):
        return False
    if SENTENCE_OPENERS & {word.casefold() for word, count in words.items() if count > 1}:
        return False
    loners = sum(count == 1 for count in words.values())
    if mostly(word for word in words if word.istitle()) and loners > 1:
        return False
    repeats = len(words) < len(lines) or all(is_number(word) for word in words)
    return repeats and loners <= 3 + len(lines) / 20
