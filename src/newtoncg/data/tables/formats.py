"""Telling a text file's format from its content; its name only breaks ties."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import dropwhile

from newtoncg.data import names
from newtoncg.data.names import FASTTEXT_PREFIX, USUAL_LABELS, is_name, is_number, plain_role
from newtoncg.data.options import Format, ReadOptions
from newtoncg.data.source import suffix_of
from newtoncg.data.tables import delimited
from newtoncg.data.tables.header import FirstRows
from newtoncg.data.tables.json_text import COMMENT
from newtoncg.errors import InputError

_JSON_RECORD = re.compile(r'\{\s*".*\},?|\[\s*["\d].*["\d]\s*\],?')
_JSON_START = re.compile(r'\{\s*"|\[\s*(\{\s*"|\[(?![a-z]\w*\]\])|"|\]$)')
_FASTTEXT_LINE = re.compile(rf"^{FASTTEXT_PREFIX}|\s{FASTTEXT_PREFIX}\S+$")
_CODE = re.compile(r"[^\W_]+([_:][^\W_]+)+")  # card_arrival, NUM:dist
_SENTENCE_OPENERS = {"the", "i", "this", "what", "how"}
_KEY = r"""(?:[\w.-]++(?: [\w.-]++){,3}|"[^"\n]*"|'[^'\n]*'):"""
_YAML_LINE = rf"{_KEY}(?: .*)?|-(?: .*)?|---|  .*"
# What the first lines of each format are, once comments and empty lines are left out.
_SURE = {
    "a gettext catalogue": r'(?:#.*\n)*+msg(?:id|ctxt) ".*"\n',
    "HTML": r"(?i)<(?:!doctype html|html|body|table)\b[^\t\n]*>\n",
    "XML": r"<\?xml |<!DOCTYPE |<[\w:]+(?: [^<>\n]*)?>\n\s*<",
    "YAML": rf"(?:---\n)?(?:{_KEY}.*\n)*(?:- {_KEY} .*\n  +\S|{_KEY}\n(?: *- | +){_KEY}\s)",
    "LIBSVM": r"(?:[-+\d.,]*(?: qid:\d+)?(?:[ \t]\d+:[-+\d.eE]+)++ *(?:#.*)?\n)++\Z",
    "ARFF": r"(?i)@relation\s.*\n@attribute\s",
    "SQL": r"(?i)(?:[^,\t\n]*;\n)*(?:create table|insert into) [^\t\n]*[(,;]\n",
    "TOML or INI": r"(?:[\w.-]+ = .*\n)*\[\[?[\w.-]+\]\]?\n[\w.-]+ ?= ?\S",
}
# These might also be texts that someone wants answered, one a line.
_LIKELY = {
    "XML": r"(?!.*>[,;|]<)<[^\t\n]*>\n",
    "YAML": rf"(?=(?:.*\n)*?{_KEY}(?: [|>]-?)?\n(?: *- |  )|(?:(?:---|- [-\[{{].*|  .*)\n)++\Z)"
    rf"(?:(?:{_YAML_LINE})\n)++\Z",
}
_COMMENT = re.compile(r"\s*(?:[#%](?: .*)?|-- .*)?")


def guess_format(
    head: list[str], name: str, options: ReadOptions, labels: Collection[str], *, columns: bool
) -> Format:
    """Return the format of a file that starts with the lines `head`.

    Unless it must have `columns`, it may be a list of sentences. Their commas and first words can
    be regular by chance, so they then count as structure only on firm evidence.
    """
    lines, suffix = [line.strip() for line in head if line.strip()], suffix_of(name)
    if options.delimiter or (lines and delimited.SEPARATOR_LINE.fullmatch(lines[0])):
        return "csv"
    if lines[1:] and is_name(lines[0]) and re.match(r""""\[\{["']""", lines[1]):
        return "csv"  # One column, whose cells are lists of objects
    if not lines:
        return "lines"
    if json := _json_format(lines, suffix):
        return json
    top = [f"{line.rstrip()}\n" for line in head if not _COMMENT.fullmatch(line[:1000])][:50]
    doubted = _LIKELY.items() if columns or suffix in (".xml", ".yaml", ".yml") else ()
    if kinds := [k for k, its in (*_SURE.items(), *doubted) if re.match(its, "".join(top))]:
        raise InputError(
            f"{name} looks like {kinds[0]}, which is not read. Save the texts as CSV or JSON "
            "Lines. If it is something else, say what with --format."
        )
    delimiter, rows = delimited.guess_delimiter(head, options)
    share, named = delimited.divided_share(rows), suffix in (".csv", ".tsv")
    tight = delimiter == "\t" or delimited.is_tight(rows)
    if share > 0.5 and (at := FirstRows(rows, options, labels).named_header()) is not None:
        usual = all(plain_role(cell.strip()) or names.language_of(cell) for cell in rows[at])
        if columns or tight or named or usual or options.trained_on.text_among(rows[at]):
            return "csv"
    if 2 * sum(bool(_FASTTEXT_LINE.search(line)) for line in lines) > len(lines):
        if share >= 0.8 and tight and delimiter != "\t" and all(" " not in r[0] for r in rows):
            raise _two_readings(name, lines[0], delimiter, "fasttext")
        return "fasttext"
    firm = share >= 0.8 and (columns or tight or suffix == ".csv")
    even = firm and tight and len({len(row) for row in rows if row[1:]}) == 1
    first = next((row for row in rows if row[1:]), [])
    if even and all(map(is_name, first)) and any(map(plain_role, first)):
        return "csv"
    edges = [Counter(r[end].strip().casefold() for r in rows if r[1:]) for end in (0, -1)]
    known = {*labels, *(USUAL_LABELS if columns else ())}
    if firm and (delimiter == "\t" or any(2 * sum(e[k] for k in known) > len(rows) for e in edges)):
        return "csv"
    if not columns and len(lines) < 10:  # With a class `good`, "good film" is still a text.
        labels = {label for label in labels if not label.isalpha() and len(lines) > 1}
    firsts = [line.split(maxsplit=1)[0] for line in set(lines)]
    if sum(w.casefold() in labels for w in firsts if w not in lines) >= 0.9 * len(firsts):
        return "label-text"
    repeated = (sum(n for n in edge.values() if n > 1) for edge in edges if len(edge) > 1)
    classes = firm and (columns or named) and 2 * max(repeated, default=0) > len(rows)
    if columns and (words := _label_words(firsts)):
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


def _label_words(firsts: list[str]) -> int:
    """Return 2 if the lines' first words look like labels, 1 if they only repeat as labels do."""
    words, half = Counter(firsts), len(firsts) / 2
    if sum(bool(w.casefold() in USUAL_LABELS or _CODE.fullmatch(w)) for w in firsts) > half:
        return 2
    loners = sum(count == 1 for count in words.values())
    return not (
        sum(not set(word).isdisjoint(delimited.DELIMITERS) for word in firsts) > half
        or _SENTENCE_OPENERS & {word.casefold() for word, count in words.items() if count > 1}
        or loners > (1 if sum(map(str.istitle, firsts)) > half else 3 + len(firsts) / 20)
        or (len(words) in (1, len(firsts)) and not all(map(is_number, words)))
    )
