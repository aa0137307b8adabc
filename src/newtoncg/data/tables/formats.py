"""Telling a text file's format from its content; its name only breaks ties."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import dropwhile

from newtoncg.data.languages import is_heading
from newtoncg.data.names import FASTTEXT_PREFIX, USUAL_LABELS, is_number, plain_role
from newtoncg.data.options import Format, ReadOptions
from newtoncg.data.source import suffix_of
from newtoncg.data.tables.delimited import SEPARATOR_LINE
from newtoncg.data.tables.dialect import DELIMITERS, divided_share, guess_delimiter, is_tight
from newtoncg.data.tables.foreign import refuse_markup
from newtoncg.data.tables.header import FirstRows
from newtoncg.data.tables.json_text import COMMENT
from newtoncg.errors import InputError

_JSON_RECORD = re.compile(r'\{\s*".*\},?|\[\s*["\d].*["\d]\s*\],?')
_JSON_START = re.compile(r'\{\s*"|\[\s*(\{\s*"|\[(?![a-z]\w*\]\])|"|\]$)')
_FASTTEXT_LINE = re.compile(rf"^{FASTTEXT_PREFIX}|\s{FASTTEXT_PREFIX}\S+$")
_CODE = re.compile(r"[^\W_]+([_:][^\W_]+)+")  # card_arrival, NUM:dist
_SENTENCE_OPENERS = {"the", "i", "this", "what", "how"}


def guess_format(
    head: list[str], name: str, options: ReadOptions, labels: Collection[str], *, columns: bool
) -> Format:
    """Return the format of a file that starts with the lines `head`.

    Unless it must have `columns`, it may be a list of sentences. Their commas and first words can
    be regular by chance, so they then count as structure only on firm evidence.
    """
    lines, suffix = [line.strip() for line in head if line.strip()], suffix_of(name)
    if options.delimiter or (lines and SEPARATOR_LINE.fullmatch(lines[0])):
        return "csv"
    if not lines:
        return "lines"
    if json := _json_format(lines, suffix):
        return json
    refuse_markup(head, name, strict=columns or suffix in (".xml", ".yaml", ".yml"))
    delimiter, rows = guess_delimiter(head, options)
    share, named = divided_share(rows), suffix in (".csv", ".tsv")
    tight = delimiter == "\t" or is_tight(rows)
    if share > 0.5 and (at := FirstRows(rows, options, labels).named_header()) is not None:
        usual = all(plain_role(cell.strip()) or is_heading(cell) for cell in rows[at])
        if columns or tight or named or usual or options.trained_on.text_among(rows[at]):
            return "csv"
    if 2 * sum(bool(_FASTTEXT_LINE.search(line)) for line in lines) > len(lines):
        if share >= 0.8 and tight and delimiter != "\t" and all(" " not in r[0] for r in rows):
            raise _two_readings(name, lines[0], delimiter, "fasttext")
        return "fasttext"
    firm = share >= 0.8 and (columns or tight or suffix == ".csv")
    edges = [Counter(r[end].strip().casefold() for r in rows if r[1:]) for end in (0, -1)]
    known = {*labels, *(USUAL_LABELS if columns else ())}
    if firm and (delimiter == "\t" or any(2 * sum(e[k] for k in known) > len(rows) for e in edges)):
        return "csv"
    if _start_with(labels, lines, columns):
        return "label-text"
    repeated = (sum(n for n in edge.values() if n > 1) for edge in edges if len(edge) > 1)
    classes = firm and (columns or named) and 2 * max(repeated, default=0) > len(rows)
    if columns and (words := _label_words(set(lines))):
        even = firm and tight and len(set(map(len, rows))) == 1
        if len(edges[1]) == 1 or not (classes or even):  # One ending, such as `|Site`, is no label.
            return "label-text"
        if words > 1 or delimiter != ",":
            raise _two_readings(name, lines[0], delimiter, "label-text")
    asked = options.text_column or options.label_column or options.quote
    divided = columns and (tight or delimiter == "|") and (firm or delimiter == "\t")
    return "csv" if asked or classes or divided or (named and (tight or share <= 0.5)) else "lines"


def _two_readings(name: str, line: str, delimiter: str, other: Format) -> InputError:
    return InputError(
        f"{name}: in lines such as {line[:60]!r}, the label could be the first word, or "
        f"{delimiter!r} could divide columns. Say which with --format {other} or --format csv."
    )


def _json_format(lines: list[str], suffix: str) -> Format | None:
    lines = list(dropwhile(COMMENT.match, lines)) or lines
    records = [bool(_JSON_RECORD.fullmatch(line)) for line in lines]
    starts, named = _JSON_START.match("".join(lines[:3])), suffix in (".jsonl", ".ndjson")
    if starts and not (records[0] and (len(lines) > 1 or (named and lines[0][0] == "{"))):
        return "json"
    return "jsonl" if starts or named or 2 * sum(records) > len(lines) > 1 else None


def _start_with(labels: Collection[str], lines: list[str], columns: bool) -> bool:
    """Whether nearly every line is one of `labels`, which are in lower case, and then a text."""
    if not columns and len(lines) < 10:
        # With classes good and bad, "good film" and "bad film" are still texts to predict for.
        labels = {label for label in labels if not label.isalpha() and len(lines) > 1}
    parts = [line.split(maxsplit=1) for line in lines]
    return sum(len(p) == 2 and p[0].casefold() in labels for p in parts) >= 0.9 * len(lines)


def _label_words(lines: set[str]) -> int:
    """Return 2 if the lines' first words look like labels, 1 if they only repeat as labels do."""
    firsts = [line.split(maxsplit=1)[0] for line in lines]
    words, half = Counter(firsts), len(lines) / 2
    if (
        sum(bool(word.casefold() in USUAL_LABELS or _CODE.fullmatch(word)) for word in firsts)
        > half
    ):
        return 2
    loners = sum(count == 1 for count in words.values())
    return not (
        sum(not set(word).isdisjoint(DELIMITERS) for word in firsts) > half
        or _SENTENCE_OPENERS & {word.casefold() for word, count in words.items() if count > 1}
        or loners > (1 if sum(map(str.istitle, firsts)) > half else 3 + len(lines) / 20)
        or (loners == len(lines) and not all(map(is_number, words)))
    )
