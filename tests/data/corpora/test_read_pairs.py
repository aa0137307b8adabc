import csv
import gzip
import io
import json
import re

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.corpora.read_pairs import read_pairs
from newtoncg.data.options import ColumnNames, ReadOptions
from newtoncg.data.schema.roles import choose_source
from newtoncg.errors import InputError

PAIRS = [
    ("Hi", "Hallo"),
    ("Yes, he said, and left.", "Ja, sagte er, und ging."),
    ('"Stop," she said.', '"Halt", sagte sie.'),
    ("English", "Englisch"),
    ("the text", "der Text"),
    ("It costs 1,000; too much.", "Es kostet 1.000; zu viel."),
]
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def typed(rows, delimiter="\t"):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def both(pairs):
    return list(zip(pairs.sources, pairs.targets, strict=True))


@pytest.fixture
def write(tmp_path):
    def write(content, name="pairs.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


TABLES = {
    "tabs": typed(PAIRS),
    "commas": delimited(PAIRS),
    "semicolons": delimited(PAIRS, ";"),
    "codes": delimited([("en", "de"), *PAIRS]),
    "languages": typed([("English text", "German text"), *PAIRS]),
    "locales": delimited([("en-US", "de_DE"), *PAIRS]),
    "regions": delimited([("English (UK)", "German (Austria)"), *PAIRS]),
    "title": "Phrase book\n\n" + delimited([("English", "Deutsch"), *PAIRS]),
    "title and no header": "Phrase book\n\n" + typed(PAIRS),
    "notes above": "Phrases, 2024\nAuthor,Ann\n" + delimited([("en", "de"), *PAIRS]),
    "notes with usual names": "Language,German\nRows,6\n\n" + delimited([("en", "de"), *PAIRS]),
    "language tags": delimited(("English", "German", *pair) for pair in PAIRS),
    "camel case": delimited([("targetText", "sourceText"), *(pair[::-1] for pair in PAIRS)]),
    "links": delimited(
        [("en", "de", "source"), *((*pair, f"https://a.b/{n}") for n, pair in enumerate(PAIRS))]
    ),
    "pandas": delimited([("", "0", "1"), *((n, *pair) for n, pair in enumerate(PAIRS))]),
    "target first": delimited([("target", "source"), *(pair[::-1] for pair in PAIRS)]),
    "marked": delimited([("de (target)", "en (source)"), *(pair[::-1] for pair in PAIRS)]),
    "more columns": delimited(
        [("id", "source_lang", "source_text", "target_text")]
        + [(n, "en", *pair) for n, pair in enumerate(PAIRS)]
    ),
    "notes": delimited([("en", "de", "remark"), *((*pair, "checked") for pair in PAIRS)]),
    "Indonesian": delimited([("id", "en"), *PAIRS]),
    "nested": lines(json.dumps({"translation": {"en": en, "de": de}}) for en, de in PAIRS),
    "lists": json.dumps(PAIRS),
    "stray CR": typed(PAIRS).replace("he said, ", "he said,\r"),
    "gzip": gzip.compress(typed(PAIRS).encode("utf-16")),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_gives_the_same_pairs(write, name):
    pairs = read_pairs(write(TABLES[name]))
    assert (both(pairs), pairs.skipped) == (PAIRS, [])


def test_workbooks_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    for row in [("en", "de"), *PAIRS]:
        book.active.append(row)
    book.save(tmp_path / "a")
    pyarrow.parquet.write_table(pyarrow.table({"en": SOURCES, "de": TARGETS}), tmp_path / "b")
    assert both(read_pairs(tmp_path / "a")) == both(read_pairs(tmp_path / "b")) == PAIRS


@pytest.mark.parametrize(
    "choice",
    [
        {"text_column": ("de",)},
        {"label_column": "1"},
        {"text_column": ("2",), "label_column": "en"},
        {"trained_on": ColumnNames(("de",), "en")},
        {"trained_on": ColumnNames(("Deutsch",), "Englisch")},
        {"trained_on": ColumnNames(("translation.de",), "translation.en")},
        {"trained_on": ColumnNames(("de-AT",), "English (US)")},
    ],
)
def test_the_direction_can_be_turned(write, choice):
    pairs = read_pairs(write(TABLES["codes"]), ReadOptions(**choice))
    assert (pairs.sources, pairs.targets) == (TARGETS, SOURCES)
    assert pairs.columns == ColumnNames(("de",), "en")


def test_a_first_record_without_its_source_does_not_turn_the_direction(write):
    records = [{"de": "allein"}, *({"en": en, "de": de} for en, de in PAIRS)]
    assert both(read_pairs(write(lines(map(json.dumps, records))))) == PAIRS


@pytest.mark.parametrize("choice", [{"text_column": ("en",)}, {"trained_on": ColumnNames(("en",))}])
def test_a_word_that_is_also_a_column_name_stays_data(write, choice):
    words = [("en", "in"), ("dog", "Hund"), ("cat", "Katze"), ("en", "auf"), ("no", "nein")]
    assert both(read_pairs(write(typed([("en", "de"), *words])), ReadOptions(**choice))) == words


@pytest.mark.parametrize("word", [("it", "es"), ("question", "Frage"), ("class", "Klasse")])
def test_names_far_down_a_word_list_are_data(write, word):
    words = [("dog", "Hund"), ("cat", "Katze"), ("egg", "Ei"), ("cow", "Kuh"), ("ox", "Ochse")]
    words += [("pig", "Schwein"), ("hen", "Huhn"), word, ("ant", "Ameise")]
    assert both(read_pairs(write(typed(words)))) == words


def test_sequences_of_numbers_are_sentences(write):
    rows = [("1 2 3", "3 2 1"), ("4 5", "5 4"), ("7 1 1 9", "9 1 1 7")]
    assert both(read_pairs(write(typed(rows)))) == rows


def test_row_numbers_are_not_taken_for_indonesian(write):
    path = write(delimited([("id", "source", "target"), *((n, *p) for n, p in enumerate(PAIRS))]))
    options = ReadOptions(trained_on=ColumnNames(("Indonesian",), "English"))
    assert both(read_pairs(path, options)) == PAIRS


@pytest.mark.parametrize("title", ["", "Phrases\n", "Phrases\t\n\t\n"])
@pytest.mark.parametrize("names", [("Vorher", "Nachher"), ("Wie es war", "Wie es wird")])
def test_unknown_names_are_questioned_and_obey_the_flag(write, caplog, names, title):
    path = write(title + typed([names, *PAIRS[1:3]]))
    if " " in names[0]:
        assert len(read_pairs(path)) == 3
        assert "pass --header" in caplog.text
    else:
        with pytest.raises(InputError, match="--header or --no-header"):
            read_pairs(path)
    assert both(read_pairs(path, ReadOptions(header=True))) == PAIRS[1:3]


@pytest.mark.parametrize(
    "content",
    [
        "Phrases, 2024\n\n" + delimited(PAIRS),
        delimited([("Nr.", "Vorher", "Nachher"), *((n, *pair) for n, pair in enumerate(PAIRS))]),
    ],
)
def test_a_first_row_unlike_the_others_is_questioned(write, content):
    with pytest.raises(InputError, match=r"--header or --no-header.*--skip-rows"):
        read_pairs(write(content))


def test_alternative_targets_are_skipped_and_listed_words_are_not(write):
    records = [["a dog", ["ein", "Hund"]], ["a cat", ["eine Katze", "ein Kater"]]]
    pairs = read_pairs(write(json.dumps(records)))
    assert (pairs.targets, pairs.skipped) == (["ein Hund"], [(2, "several targets")])


def test_broken_rows_are_skipped_and_counted(write, caplog):
    rows = [("en", "de"), *PAIRS, ("alone", ""), ("", "allein"), ("a", "b", "c"), ("EN", "DE")]
    rows += [("---", ":---"), ("dog", "#VALUE!")]
    pairs = read_pairs(write(typed(rows)))
    assert both(pairs) == PAIRS
    reasons = ["no target", "no source", "3 fields, not 2", "the header again"]
    reasons += ["a ruled line", "the spreadsheet error #VALUE!"]
    assert pairs.skipped == list(enumerate(reasons, 8))
    assert "skipped 6 of 12 pairs (line 8: no target" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(["Ja, sagte er.", "Nein, sagte sie.", "Gut, dann nicht."]), "one column.*--target"),
        (typed((*pair, pair[0].upper()) for pair in PAIRS), "could each be the source"),
        (json.dumps({f"Satz {n}": f"Line {n}" for n in range(40)}), "'Satz 4' and 35 more could"),
        (delimited([("id", "text"), *enumerate(SOURCES)]), "no column looks like the target"),
        ('en,de\n"Go,Geh\nRun,Lauf\nStop",Halt\n', "line 2: a quote opens"),
        ("en,de\nalone,\n", "no pair with both"),
        ("", "no rows"),
    ],
)
def test_what_is_no_table_of_pairs_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read_pairs(write(content))


@pytest.mark.parametrize("inside", ["\t", "\x85", "\u2028", "\x0b", "\x0c", "\x1c", "\r"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_a_line_end_ends_an_aligned_line(write, inside, end):
    source = write(end.join([f"a{inside}b", "c", "d"]), "source")
    pairs = read_pairs(source, target=write(lines("xyz"), "target"))
    assert both(pairs) == [(f"a{inside}b".replace("\r", " "), "x"), ("c", "y"), ("d", "z")]


def test_empty_lines_cost_their_own_pair_alone(write):
    source, target = write("\na\n \nb\nc\n\n\n", "source"), write("v\rw\rx\r\rz\r", "target")
    pairs = read_pairs(source, target=target)
    assert (both(pairs), pairs.lines) == ([("a", "w"), ("c", "z")], [2, 5])
    assert pairs.skipped == [(1, "no source"), (3, "no source"), (4, "no target")]


@pytest.mark.parametrize(
    ("target", "spans"),
    [("w\nx\ny\n\nz\n", ["2 to 4"]), ("w\nx\ny\nz\n\n", ["2 to 5"]), ("w\n\nx\ny\nz\n", [])],
)
def test_empty_lines_that_may_have_shifted_the_pairs_draw_a_warning(write, caplog, target, spans):
    read_pairs(write("a\n\nb\nc\nd\n", "source"), target=write(target, "target"))
    assert re.findall(r"from line (\d+ to \d+)", caplog.text) == spans


def test_a_file_as_its_own_translation_draws_a_warning(write, caplog):
    path = write(lines(SOURCES))
    read_pairs(path, target=path)
    assert "every target is the same as its source" in caplog.text


@pytest.mark.parametrize("name", ["en.csv", "EN.TSV", "en.jsonl.gz"])
def test_a_table_is_taken_for_aligned_lines_only_on_request(write, name):
    source, target = write(lines(SOURCES), name), write(lines(TARGETS), "de")
    with pytest.raises(InputError, match=r"leave out --target.*--format lines"):
        read_pairs(source, target=target)
    assert both(read_pairs(source, ReadOptions(format="lines"), target)) == PAIRS


def test_aligned_lines_are_never_taken_for_a_table(write):
    texts = ["source,target", '{"a": 1}', '"open', "__label__x y"]
    path = write(gzip.compress(lines([*texts, "é"]).encode("cp1252")), "a.txt.gz")
    assert read_pairs(path, ReadOptions(encoding="cp1252"), path).targets == [*texts, "é"]
    with pytest.raises(InputError, match=r"line 5.*--encoding"):
        read_pairs(path, target=path)
    with pytest.raises(InputError, match="leave out --target"):
        read_pairs(path, ReadOptions(text_column=("1",), encoding="cp1252"), path)


@pytest.mark.parametrize(("first", "second"), [(6, 5), (5, 6), (0, 6)])
def test_files_of_different_lengths_are_refused_with_both_counts(write, first, second):
    source, target = write(lines(SOURCES[:first]), "a"), write(lines(TARGETS[:second]), "b")
    with pytest.raises(InputError, match=f"a has {first} lines, but .*b has {second}"):
        read_pairs(source, target=target)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (lines(SOURCES), "new.en"),
        (TABLES["stray CR"], "new.txt"),
        (TABLES["commas"], "new.csv"),
        (TABLES["target first"], "new.txt"),
        (TABLES["more columns"], "new.txt"),
        (delimited([["text"], *zip(SOURCES)]), "new.csv"),
        ("Report\n\n" + delimited([["English"], *zip(SOURCES)]), "new.csv"),
        (delimited(zip(SOURCES)), "new.csv"),
        ("Sentences\n" + delimited([("en", "de"), *((text, "") for text in SOURCES)]), "new.csv"),
        (delimited(("", text) for text in ["English", *SOURCES]), "new.csv"),
        (delimited(enumerate(SOURCES, 500)), "new.csv"),
        (delimited([("de", "en"), *(("", text) for text in SOURCES)]), "new.csv"),
        (delimited([("id", "en"), *zip(range(70, 76), SOURCES, strict=True)]), "new.csv"),
        (delimited([("author", "text"), *zip("abcdef", SOURCES, strict=True)]), "new.csv"),
    ],
)
def test_a_translator_is_given_the_sources_alone(write, content, name):
    inputs = read_inputs(write(content, name), ReadOptions(), choose=choose_source)
    assert [item.text for item in inputs.items] == SOURCES


def test_multi30k(shared_data):
    folder = shared_data / "multi30k"
    pairs = read_pairs(folder / "train.de.gz", target=folder / "train.en.gz")
    assert (len(pairs), pairs.skipped) == (29_000, [])
    assert "\t" in pairs.sources[7365]
    assert "fountain" in pairs.targets[7365]
    inputs = read_inputs(folder / "test_2016_flickr.de.gz", ReadOptions(), choose=choose_source)
    assert (inputs.layout["format"], len(list(inputs.items))) == ("lines", 1000)
