"""Any file of tagged text → sentences."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any
from unicodedata import normalize

from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.source import decoded_lines, open_bytes
from newtoncg.data.tables.opening import open_table
from newtoncg.data.tables.rows import SAMPLE, as_text, peek
from newtoncg.data.tagged import conll, records, schemes
from newtoncg.data.tagged.sentences import MAX_TYPES, Tagged
from newtoncg.data.tagged.states import by_character, by_word
from newtoncg.data.tagged.words import cut
from newtoncg.errors import InputError

logger = logging.getLogger(__name__)

_BINARY = (b"PK\x03\x04", b"PAR1")
_LONG_SENTENCE = 100  # tokens
_FULL_STOPS = ".!?。！？।؟"  # noqa: RUF001


def read_tagged(path: Path, options: ReadOptions = NO_OPTIONS, known: str = "") -> Tagged:
    """Read a file. `known` is the scheme of a training file, which a small file may not show."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and --task tag reads one file. Join its files.")
    if path.exists() and not path.is_file():  # A pipe, which cannot be read twice.
        with TemporaryDirectory() as folder, path.open("rb") as pipe:
            with (copy := Path(folder, path.name)).open("wb") as file:
                copyfileobj(pipe, file)
            return replace(read_tagged(copy, options, known), source=str(path))
    by_token = has_token_rows(path, options)
    tagged = None if by_token else _read_records(path, options, known)
    tagged = tagged or _read_tokens(path, options, known)
    _check(tagged)
    return tagged


def is_tagged(path: Path, options: ReadOptions) -> bool:
    """Whether a file's form leaves no doubt that it holds tagged text. This logs nothing."""
    if not path.is_file():
        return False
    with _quiet():
        columns, groups = _first_sentences(path, options)
        if _surely_tokens(columns, groups):
            return True
        with suppress(InputError), open_table(path, options) as table:
            fields = records.find_fields(table, list(islice(table.rows, SAMPLE)), options)
            if fields and fields.sure:
                return True
    if len(groups) >= 5 and _are_tokens(groups, 4):
        raise InputError(
            f"{path} has one word a row, in groups. Add --task tag if those are sentences with a "
            "tag for each word, or --task classify if each row is a text with its label."
        )
    return False


def has_token_rows(path: Path, options: ReadOptions) -> bool:
    """Whether the rows are surely tokens: by their tags, or by the sentences that they form."""
    with _quiet():
        return _surely_tokens(*_first_sentences(path, options))


def _surely_tokens(columns: conll.Columns | None, groups: list[schemes.Row]) -> bool:
    if not (columns and groups and _are_tokens(groups, 2)):
        return False
    if columns.prefixed:
        return len(groups) > 1 or "O" in groups[0].tags or len(set(groups[0].tags)) > 2
    stops = sum(group.tokens[-1] in _FULL_STOPS for group in groups)
    return 3 * stops >= len(groups) > 1


def _are_tokens(groups: list[schemes.Row], shortest: int) -> bool:
    """Whether the groups have this many rows on average, and nearly each row is one word."""
    tokens = [token for group in groups for token in group.tokens]
    words = sum(" " not in token and len(token) < 30 for token in tokens)
    varied = sum(len(set(group.tags)) > 1 for group in groups)
    outside = any("O" in group.tags for group in groups)
    long = len(tokens) >= shortest * len(groups)
    return long and words >= 0.9 * len(tokens) and (outside or 2 * varied > len(groups))


def _first_sentences(
    path: Path, options: ReadOptions
) -> tuple[conll.Columns | None, list[schemes.Row]]:
    """Stop at a faulty row, which is reported when the file is read in full."""
    columns, groups = None, list[schemes.Row]()
    with suppress(InputError), _token_lines(path, options) as (layout, lines):
        head = list(islice(lines, SAMPLE))
        columns = conll.find_columns(head, str(path), options)
        width = len(columns.names)
        sound = [(n, f) for n, f in head if not any(f) or (len(f) >= width and f[width - 1])]
        sound = [(n, f) for n, f in sound if not any(f[width:])]
        if len(sound) >= 0.6 * len(head):
            groups.extend(conll.gather(sound, columns, layout["format"]))
            faulty = [f for n, f in head if any(f) and f[0][:1] != "#" and any(f[width:])]
            groups = [] if len(faulty) > 2 + len(head) / 50 else groups
    return columns, groups


def _read_records(path: Path, options: ReadOptions, known: str) -> Tagged | None:
    """Return None unless a row is a sentence. JSON is nothing else."""
    with _quiet():
        try:
            with open_table(path, options) as table:
                fields = records.find_fields(table, list(islice(table.rows, SAMPLE)), options)
        except InputError:
            if _is_text(path, options):
                return None
            raise
    if fields:
        with open_table(path, options) as table:
            return records.read_records(table, table.rows, fields, known)
    if table.layout["format"] in ("json", "jsonl"):
        raise InputError(
            f"{path}: found neither a list of tokens with a list of as many tags, nor a text with "
            'spans such as [0, 3, "PER"]. Name them with --text-column and --label-column.'
        )
    return None


def _read_tokens(path: Path, options: ReadOptions, known: str) -> Tagged:
    with _token_lines(path, options) as (layout, lines):
        head, lines = peek(lines)
        columns = conll.find_columns(head, str(path), options)
        unit = "line" if layout["format"] == "conll" else "row"
        rows = list(conll.gather(lines, columns, f"{path}, {unit}"))
    if not rows:
        raise InputError(f"{path} has no rows of data.")
    if not (columns.prefixed or known or options.label_column or _are_tokens(rows, 1)):
        raise InputError(
            f"{path} does not hold a token and its tag on each {unit}: {unit} {rows[0].lines[0]} "
            f"would be {rows[0].tokens[0][:40]!r} with the tag {rows[0].tags[0][:40]!r}. Name the "
            "columns with --text-column and --label-column, or leave out --task tag."
        )
    if len(rows) > 1 and all(len(row.tokens) == 1 for row in rows):
        raise InputError(
            f"{path} has an empty {unit} after each token. Keep those between sentences."
        )
    if len(rows) == 1 and len(rows[0].tokens) > _LONG_SENTENCE:
        logger.warning("%s has no empty %s, so it is read as one sentence.", path, unit)
    sentences, scheme = schemes.to_sentences(rows, f"{path}, {unit}", known)
    layout |= columns.layout()
    if len(columns.names) > 2:
        logger.info(
            "%s: the token is column %s and the tag is column %s.",
            *(path, layout["text_column"], layout["label_column"]),
        )
    return Tagged(sentences, scheme, str(path), unit, layout=layout)


@contextmanager
def _token_lines(
    path: Path, options: ReadOptions
) -> Iterator[tuple[dict[str, Any], Iterator[conll.Line]]]:
    """Tables' own readers take quotes and empty rows in ways that would lose tokens."""
    with open_bytes(path) as file:
        binary = file.peek(4).startswith(_BINARY)
        if _is_text(path, options):
            lines = enumerate(decoded_lines(file, str(path), options.encoding), 1)
            delimiter, fields = conll.split_lines(islice(lines, options.skip_rows, None), options)
            yield {"format": "conll", "delimiter": delimiter}, fields
            return
    if not binary:
        raise InputError(f"{path} is not laid out in CoNLL's columns.")
    with open_table(path, replace(options, header=False, text_column=(), label_column=None)) as t:
        rows = ((number, [as_text(cell).strip() for cell in cells]) for number, cells in t.rows)
        yield dict(t.layout), (row for part in ([(0, t.names)], rows) for row in part)


def _is_text(path: Path, options: ReadOptions) -> bool:
    """Whether the file is text other than JSON."""
    with open_bytes(path, limited=False) as file:
        start = file.peek(200)[:200]
    plain = b"".join(start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").split())
    named = {options.format, *(suffix[1:].lower() for suffix in path.suffixes[-2:])}
    is_json = named & {"json", "jsonl"} or plain.startswith((b'{"', b'[{"', b'[["'))
    return not (is_json or start.startswith(_BINARY))


def _check(tagged: Tagged) -> None:
    source, sentences, skipped = tagged.source, tagged.sentences, tagged.skipped
    first = "; ".join(f"{tagged.unit} {line}: {reason}" for line, reason in skipped[:3])
    if not sentences:
        raise InputError(f"{source} has no row with both a text and its tags ({first}).")
    if skipped:
        total = len(skipped) + len(sentences)
        logger.warning("%s: skipped %d of %d rows (%s).", source, len(skipped), total, first)
    labels = Counter(span.label for sentence in sentences for span in sentence.spans)
    if len(labels) > MAX_TYPES:
        raise InputError(
            f"{source} has {len(labels):,} types of tag; the limit is {MAX_TYPES}. Check "
            "--label-column, or merge rare types."
        )
    _unify_spellings(tagged, labels)
    if tagged.scheme == schemes.SPANS:
        _warn_of_misfits(tagged, labels.total())


def _unify_spellings(tagged: Tagged, labels: Counter[str]) -> None:
    """Types that differ only in case, width or a period take the commonest spelling."""
    if tagged.scheme == schemes.PLAIN:  # Some sets of parts of speech do tell them apart.
        return
    keys = {label: normalize("NFKC", label).casefold().rstrip(".") for label in labels}
    usual = {keys[label]: label for label, _ in reversed(labels.most_common())}
    if merged := {label: usual[keys[label]] for label in sorted(keys.keys() - usual.values())}:
        tagged.layout["merged_labels"] = merged
        logger.warning("%s: read the type %r as %r.", tagged.source, *min(merged.items()))
        for _, spans, *_ in tagged.sentences:
            spans[:] = (span._replace(label=usual[keys[span.label]]) for span in spans)


def _warn_of_misfits(tagged: Tagged, total: int) -> None:
    misfits = []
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


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep a first look at a file from saying what its reading will say again."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
