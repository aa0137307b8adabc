"""Any file of tagged text → sentences."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from newtoncg.data.corpora.examples import report_skipped
from newtoncg.data.corpora.two_files import read_table
from newtoncg.data.glimpse import quietly
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.schema.columns import Schema
from newtoncg.data.schema.labels import respellings
from newtoncg.data.source import open_bytes, suffix_of
from newtoncg.data.tables.rows import SAMPLE
from newtoncg.data.tagged import records, schemes
from newtoncg.data.tagged.brat import read_brat
from newtoncg.data.tagged.conll import TokenRows
from newtoncg.data.tagged.sentences import MAX_TYPES, Tagged, by_character, by_word
from newtoncg.data.tagged.words import cut
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_LONG_SENTENCE = 100  # tokens
_FULL_STOPS = ".!?。！？।؟"  # noqa: RUF001


def read_tagged(path: Path, options: ReadOptions = NO_OPTIONS, known: str = "") -> Tagged:
    """Read a file. `known` is the scheme of a training file, which a small file may not show."""
    if path.is_dir():
        tagged = read_brat(path, options.encoding)
    elif path.exists() and not path.is_file():  # A pipe, which cannot be read twice.
        with TemporaryDirectory() as folder:
            (copy := Path(folder, path.name)).write_bytes(path.read_bytes())
            return replace(read_tagged(copy, options, known), source=str(path))
    elif _is_json(path, options) or (not has_token_rows(path, options) and _fields(path, options)):
        table, rows, _ = read_table(str(path), options)
        tagged = records.read_records(table, rows, Schema(table, rows, options), known)
    else:
        tagged = _read_tokens(path, options, known)
    report_skipped(tagged, len(tagged.sentences), "row", "a text and its tags")
    _settle_types(tagged)
    if tagged.scheme == schemes.SPANS:
        _warn_of_misfits(tagged)
    return tagged


def is_tagged(path: Path, options: ReadOptions) -> bool:
    """Whether a file's form leaves no doubt that it holds tagged text. This logs nothing."""
    if not path.is_file():
        return path.is_dir() and any(path.rglob("*.ann"))
    if has_token_rows(path, options) or any(fields.sure for fields in _fields(path, options)):
        return True
    if (top := _first_tokens(path, options)) and top.sentences[4:] and _are_tokens(top, 4):
        raise InputError(
            f"{path} has one word a row, in groups. Add --task tag if those are sentences with a "
            "tag for each word, or --task classify if each row is a text with its label."
        )
    return False


def has_token_rows(path: Path, options: ReadOptions) -> bool:
    """Whether the rows are surely tokens: by their tags, or by the sentences that they form."""
    if not ((top := _first_tokens(path, options)) and _are_tokens(top, 2)):
        return False
    groups, stops = top.sentences, sum(s.tokens[-1] in _FULL_STOPS for s in top.sentences)
    marked = top.prefixed and (len(groups) > 1 or "O" in groups[0].tags)
    return top.conll_u or marked or 3 * stops >= len(groups) > 1


def _are_tokens(rows: TokenRows, shortest: int) -> bool:
    """Whether the sentences have this many rows on average, and nearly each row is one word."""
    groups, spaces = rows.sentences, 4 if rows.prefixed or rows.conll_u else 0  # as in Vietnamese
    tokens = [token for group in groups for token in group.tokens]
    words = sum(token.count(" ") <= spaces and len(token) < 30 for token in tokens)
    varied = sum(len(set(group.tags)) > 1 for group in groups)
    tagged = rows.conll_u or any("O" in group.tags for group in groups) or 2 * varied > len(groups)
    return len(tokens) >= shortest * len(groups) > 0 and words >= 0.9 * len(tokens) and tagged


def _first_tokens(path: Path, options: ReadOptions) -> TokenRows | None:
    """A few faulty rows are reported when the file is read in full."""
    with quietly(), suppress(InputError):
        if not _is_json(path, options):
            top = TokenRows(path, options, SAMPLE)
            tokens = sum(len(sentence.tokens) for sentence in top.sentences)
            return top if len(top.faults) <= 2 + tokens / 50 else None
    return None


def _fields(path: Path, options: ReadOptions) -> list[records.Fields]:
    with quietly(), suppress(InputError):
        return records.find_fields(Schema(*read_table(str(path), options, limit=SAMPLE)))
    return []


def _is_json(path: Path, options: ReadOptions) -> bool:
    with open_bytes(path) as file:
        start = file.peek(200)[:200].translate(None, b"\0\xef\xbb\xbf\xff\xfe \t\r\n")
    named = {options.format, suffix_of(path)[1:]} & {"json", "jsonl"}
    return bool(named) or start.startswith((b'{"', b'[{"', b'[["'))


def _read_tokens(path: Path, options: ReadOptions, known: str) -> Tagged:
    read = TokenRows(path, options)
    rows, unit = read.sentences, read.unit
    if read.faults or not rows:
        raise InputError(read.faults[0] if read.faults else f"{path} has no rows of data.")
    if not (read.prefixed or known or options.label_column or _are_tokens(read, 1)):
        raise InputError(
            f"{path} does not hold a token and its tag on each {unit}: {unit} {rows[0].lines[0]} "
            f"would be {rows[0].tokens[0][:40]!r} with the tag {rows[0].tags[0][:40]!r}. Name the "
            "columns with --text-column and --label-column, or leave out --task tag."
        )
    if len(rows) > 1 and all(len(row.tokens) == 1 for row in rows):
        raise InputError(f"{path} has an empty {unit} after each token. Keep one a sentence.")
    if len(rows) == 1 and len(rows[0].tokens) > _LONG_SENTENCE:
        logger.warning("%s has no empty %s, so it is read as one sentence.", path, unit)
    sentences, scheme = schemes.to_sentences(rows, f"{path}, {unit}", known)
    return Tagged(sentences, scheme, str(path), unit, layout=read.layout)


def _settle_types(tagged: Tagged) -> None:
    """Types that differ only in case, width or a period take the commonest spelling."""
    counts = Counter(span.label for sentence in tagged.sentences for span in sentence.spans)
    if len(counts) > MAX_TYPES:
        limit = f"the limit is {MAX_TYPES}. Check --label-column, or merge rare types"
        raise InputError(f"{tagged.source} has {len(counts):,} types of tag; {limit}.")
    merged = respellings(counts)
    if merged and tagged.scheme != schemes.PLAIN:  # Some parts of speech do differ only so.
        tagged.layout["merged_labels"] = merged
        logger.warning("%s: read the type %r as %r.", tagged.source, *min(merged.items()))
        for _, spans, *_ in tagged.sentences:
            spans[:] = (span._replace(label=merged.get(span.label, span.label)) for span in spans)


def _warn_of_misfits(tagged: Tagged) -> None:
    misfits, total = [], sum(len(sentence.spans) for sentence in tagged.sentences)
    for text, spans, _, line in tagged.sentences:
        bounds = cut(text)
        fitting = set(by_character(by_word(spans, bounds), bounds))
        misfits += [(line, text[span.start : span.end]) for span in spans if span not in fitting]
    if misfits:
        logger.warning(
            "%s: %d of %d spans divide a word or overlap a longer span, such as %r in %s %d. No "
            "model can find them exactly. If they are many, check that a span's end is exclusive.",
            *(tagged.source, len(misfits), total, misfits[0][1][:40], tagged.unit, misfits[0][0]),
        )
