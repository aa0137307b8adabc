"""Files as people save them give the examples of a clean file, or a message with the remedy."""

import bz2
import csv
import gzip
import io
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError

PAIRS = [
    ("A fine film with a warm heart", "praise"),
    ("Dull from the start to the end", "blame"),
    ("The café scene alone is worth it", "praise"),
    ("I walked out after an hour", "blame"),
    ("Sharp and funny all the way", "praise"),
    ("Nothing in it makes any sense", "blame"),
]


def rows(pattern, head="", tail=""):
    """Return the pairs as a file: `{t}` is the text, `{l}` the label, `{i}` and `{p}` numbers."""
    body = (pattern.format(t=t, l=label, i=i, p=i % 2) for i, (t, label) in enumerate(PAIRS, 1))
    return head + "\n".join(body) + "\n" + tail


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.txt", known=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_examples(path, ReadOptions(**options), known_labels=known)

    return read


def pairs(examples):
    return list(zip(examples.texts, examples.labels, strict=True))


CLEAN = rows("{t},{l}", "text,label\n")
JSON_LINES = rows('{{"text": "{t}", "label": "{l}"}}')
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]
SAME = {
    "clean": CLEAN,
    "label first": rows("{l},{t}", "Category,Review\n"),
    "no header": rows("{t},{l}"),
    "no header, label first": rows("{l}\t{t}"),
    "semicolons": rows("{t};{l}", "TEXT ;LABEL \n"),
    "pipes": rows("{i}|{l}|{t}"),
    "single quotes": rows("'{t}','{l}'", "'text','label'\n"),
    "space after the delimiter": rows('{i}, "{t}", {l}', "id, text, label\n"),
    "space after the delimiter, no header": rows("{l}, {t}"),
    "space after the quote": rows('"{t}" ,{l}', 'text,label\n"","" \n'),
    "sep line": rows("{t};{l}", "sep=;\ntext;label\n"),
    "title": "Reviews, 2024\n\n" + CLEAN,
    "title without a gap": "Reviews\n" + CLEAN,
    "title and no header": rows("{t}\t{l}", "Reviews\t\n\t\n"),
    "title and unusual header": rows("{t},{l}", "Reviews\nv1,v2\n"),
    "export details": "Title,Reviews\nExported,2024-05-01\nRows,6\n\n" + CLEAN,
    "groups above the names": rows("{t},{l}", "Details,Values\ntext,verdict\n"),
    "comments": rows("{t}\t{l}", "# Exported: 2024\n# By: me\n"),
    "empty rows": rows("{t},{l}\n\n,\n  ", "\n\ntext,label\n\n"),
    "empty columns": rows(",{t},{l},,", ",text,label,,\n"),
    "empty columns, no header": rows("{t},{l},,"),
    "pandas index": rows("{i},{t},{l}", ",text,label\n"),
    "pandas numbered columns": rows("{i},{t},{l}", ",0,1\n"),
    "R row numbers": rows('"{i}"\t"{t}"\t"{l}"', '"text"\t"label"\n'),
    "extra columns": rows(
        "r{i},2024-01-0{p},{p},{t},http://a.b/{i},{l}",
        "review_id,date,rating,reviewText,url,sentiment\n",
    ),
    "extra columns, no header": rows("{i}\t{p} Jan 2024\t{t}\tu{i}x\t0.{i}1\t{l}"),
    "second label by name": rows("{t},{l},x{p}", "text,label,label_text\n"),
    "second text by name": rows("{t},other words {i} of {t},{l}", "text,selected_text,label\n"),
    "unusual names": rows("{t},{l}", "Zeile,Urteil\n"),
    "survey question": rows("{t},{l}", "What did you think of the film?,Category\n"),
    "spaced names": rows("{i},{t},{l}", "Ticket ID,Customer Message,Ticket Type\n"),
    "label named like a class": rows("{t},{l}", "message,praise\n"),
    "label named like a title": rows("{t},{l}", "text,subject\n"),
    "label, space, text": rows("{l} {t}"),
    "label, space, text with header": rows("{l} {t}", "label text\n"),
    "fastText": rows("__label__{l} {t}"),
    "fastText, label last": rows("{t} __label__{l}"),
    "fastText with a tab": rows("__label__{l}\t{t}"),
    "fastText with a comma": rows("__label__{l} , {t}"),
    "fastText labels in a table": rows("__label__{l},{t}", "label,text\n"),
    "JSON Lines": JSON_LINES,
    "nested JSON": rows('{{"id": {i}, "data": {{"text": "{t}"}}, "labels": ["{l}"]}}'),
    "JSON Lines of lists": rows('["{t}", "{l}"]'),
    "JSON array": json.dumps(RECORDS),
    "JSON array, indented": json.dumps(RECORDS, indent=2),
    "JSON array, a record a line": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
    "JSON array of lists": json.dumps(PAIRS),
    "JSON under a key": json.dumps({"version": 1, "data": RECORDS}, indent=1),
    "JSON columns": json.dumps({k: [r[k] for r in RECORDS] for k in RECORDS[0]}),
    "JSON from pandas": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in RECORDS[0]}),
    "code fence": f"```json\n{JSON_LINES}```",
    "Markdown table": rows("| {t} | {l} |", "| text | label |\n"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": rows("{t},{l}").replace("\n", "\r\r\n"),
    "accents stored apart": CLEAN.replace("é", "e\u0301"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(JSON_LINES.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("name", ["data.txt", "data.csv"])
@pytest.mark.parametrize("kind", SAME)
def test_every_layout_gives_the_same_examples(read, kind, name):
    examples = read(SAME[kind], name)
    assert pairs(examples) == PAIRS
    assert not examples.skipped


TINY = {
    "good,pos\nbad,neg": [("good", "pos"), ("bad", "neg")],
    "text,label\nhi,a": [("hi", "a")],
    "good review,pos\nbad film,neg": [("good review", "pos"), ("bad film", "neg")],
    "1,ok,pos\n2,no,neg": [("ok", "pos"), ("no", "neg")],
    "pos good, fun\nneg bad, dull": [("good, fun", "pos"), ("bad, dull", "neg")],
    "1 good, fun\n0 bad, dull": [("good, fun", "1"), ("bad, dull", "0")],
    "pos,good, fun\nneg,bad, dull": [("good, fun", "pos"), ("bad, dull", "neg")],
    "good, fun;a\nbad, dull;b": [("good, fun", "a"), ("bad, dull", "b")],
    "I like it\tvery good\nI hate it\tbad": [("I like it", "very good"), ("I hate it", "bad")],
    "the team won,sport\nrates rose again,money": [
        ("the team won", "sport"),
        ("rates rose again", "money"),
    ],
    "Name,Origin\nLi,Chinese\nWu,Chinese\nRoth,German\nBach,German": [
        ("Li", "Chinese"),
        ("Wu", "Chinese"),
        ("Roth", "German"),
        ("Bach", "German"),
    ],
    "Is it open?,question\nGreat job,comment\nWhy not?,question": [
        ("Is it open?", "question"),
        ("Great job", "comment"),
        ("Why not?", "question"),
    ],
    '{"text": "cut \\ud83d", "label": true}': [("cut ?", "true")],
    "label,body,title\na,It went on for long,The first of them": [
        ("The first of them It went on for long", "a")
    ],
    "[ad] buy it now,spam\n[re] see you soon,ham": [
        ("[ad] buy it now", "spam"),
        ("[re] see you soon", "ham"),
    ],
}


@pytest.mark.parametrize("content", TINY)
def test_tiny_files_and_short_texts(read, content):
    assert pairs(read(content)) == TINY[content]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (CLEAN + "Long, slow, fine,praise", "Long, slow, fine"),
        (CLEAN + "Worth 1,000 more,praise", "Worth 1,000 more"),
        (rows("{l},{t},,", "v1,v2,,\n", "praise,one,two,three"), "one,two,three"),
        (rows("{t}\t{l}", tail="one\ttwo\tpraise"), "one\ttwo"),
        (CLEAN + '"Never closed,praise', '"Never closed'),
        (rows('"{t}",{l}', tail='"Great" film,praise'), '"Great" film'),
        (rows('"{t}",{l}', tail='"a \\"b\\", c",praise'), 'a "b", c'),
        (CLEAN + '"two\nlines, ""quoted""",praise', 'two\nlines, "quoted"'),
        (rows("{t}\t{l}", '"Opens\tblame\n', 'closes"\tpraise'), 'closes"'),
        (rows("{t}\t{l}", tail='"two\nlines"\tpraise'), "two\nlines"),
        (
            rows("{t}\t{l}", tail="next\x85line\u2028and\x0cpage\tpraise"),
            "next\x85line\u2028and\x0cpage",
        ),
        (CLEAN + "long " * 50_000 + "end,praise", "long " * 50_000 + "end"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_delimiters_and_quotes_inside_a_text(read, content, text):
    examples = read(content)
    assert pairs(examples)[-7:] == [*PAIRS, (text, "praise")]


def test_copies_of_rows_change_no_guess(read):
    assert (
        pairs(read("fine film,a\ndull play,b\n" * 20))
        == [("fine film", "a"), ("dull play", "b")] * 20
    )
    assert read(rows("{l}\t{t}\tand then {i}") * 9).texts[0] == f"{PAIRS[0][0]} and then 1"


def test_a_late_literal_quote_loses_no_row(read):
    content = rows("{t}\t{l}") * 500 + '"Opens\tblame\n' + rows("{t}\t{l}")
    assert len(read(content)) == 3007


def test_skipped_rows_keep_their_lines_and_reasons(read):
    tail = '"a\nb",\n,praise\ntext,label\nx,#N/A\nshort row\nTotal,6\n'
    examples = read(CLEAN + tail)
    assert pairs(examples) == PAIRS
    assert examples.lines == [2, 3, 4, 5, 6, 7]
    assert examples.skipped == [
        (8, "no label"),
        (10, "no text"),
        (11, "the header again"),
        (12, "the spreadsheet error #N/A"),
        (13, "no label"),
        (14, "a row of totals"),
    ]


def labelled(*labels):
    return "text;label\n" + "".join(f"text {i};{label}\n" for i, label in enumerate(labels))


def test_spellings_of_one_label_merge(read):
    content = labelled("Pos", "pos ", "pos", "1.0", "1", "1E+00", "NA", "None", "1.10", "1.1", "07")
    assert read(content).labels == ["pos"] * 3 + ["1"] * 3 + ["NA", "None", "1.10", "1.1", "07"]
    assert read(content, known=["POS"]).labels[:3] == ["POS"] * 3
    assert read(content, literal_labels=True).labels[:4] == ["Pos", "pos", "pos", "1.0"]


def test_typing_habits_do_not_make_new_classes(read):
    assert set(read(labelled("can't pay", "can't pay", "Can\u2019t  pay.")).labels) == {"can't pay"}


def test_names_with_punctuation_are_single_labels(read):
    labels = ["Food, Drink", "Sci/Tech", "very good", "good", "Bill|Refund", "Bill|Late", "R&D"]
    assert read(labelled(*labels)).labels == labels


def test_known_labels_find_the_column(read):
    content = "some text here\tOTHER\tOTHER\nmore text here\tOFFENSE\tABUSE\n"
    assert read(content, known=["OTHER", "OFFENSE"]).labels == ["OTHER", "OFFENSE"]
    assert read(content, known=["OTHER", "ABUSE"]).labels == ["OTHER", "ABUSE"]
    assert pairs(read("Sport the team won", known=["Sport"])) == [("the team won", "Sport")]


@pytest.mark.parametrize(
    "content",
    [
        rows("__label__{l} {t}", tail="__label__praise __label__x both"),
        rows("{l} {t}", tail="praise,blame both"),
        rows("{l} {t}", tail="praise blame both\nblame praise again"),
        JSON_LINES + '{"text": "both", "label": ["praise", "x"]}',
        CLEAN + "both,praise|funny",
        CLEAN + "both,a|b\nagain,c|b",
        CLEAN + "both,praise blame",
        CLEAN + 'both,"praise, blame"',
        CLEAN + "both,praise,blame",
        CLEAN + "both,\"['a', 'b']\"",
        rows("{l},{t}", tail="praise,blame,both"),
        rows("{t}\t{l}", tail="both\tpraise\tfunny"),
    ],
    ids=lambda content: content[-24:],
)
def test_several_labels_are_refused_by_name(read, content):
    with pytest.raises(InputError, match=r"line [78]: several labels"):
        read(content)


REFUSED = [
    (rows("{t}\t{l}\tx{p}"), "2 and 3 could each be the label.*--label-column.*'praise', 'blame'"),
    (rows("{t},{l},x{p}", "text,topic,sentiment\n"), "'topic' and 3 'sentiment'.*--label-column"),
    (rows("{t},{t} too,{l}", "premise,hypothesis,label\n"), "--text-column"),
    (rows("{i},{t}", "id,text\n"), "no column looks like the label"),
    (rows("{i},{l}", "id,label\n"), "no column looks like the text"),
    (rows("{t}"), "one column.*--delimiter"),
    (rows("{t},{l}", "hello,wave\n", "See you soon,bye"), "--header or --no-header"),
    (rows('"{t}",{l}', tail='"Cut short, no'), "line 7.*quote.*--quote none"),
    (rows("{t},{l}", CLEAN + '"Opens,blame\n', 'closes",praise'), "line 8.*--quote none"),
    (CLEAN.encode("cp1252"), "line 4.*--encoding cp1252"),
    (CLEAN.encode("utf-16-le").replace(b"\xe9", b"e"), "--encoding utf-16-le"),
    (JSON_LINES + '{"text": "cut', "line 7: not valid JSON"),
    ('{"a": ' + "[" * 100_000, "too deep"),
    (json.dumps({"train": RECORDS, "test": RECORDS}), "--sheet: 1 'train', 2 'test'"),
    *((m.compress(CLEAN.encode())[:-9], "damaged or incomplete") for m in (gzip, bz2, lzma)),
    (bz2.compress(CLEAN.encode())[:20] + bytes(99), "damaged or incomplete"),
    (rows("{t},{l}", "Tell us what you think of it,Give your verdict on it all\n"), "--header or"),
    (b"\xd0\xcf\x11\xe0" + bytes(99), "xlsx or CSV"),
    (b"PK\x03\x04" + bytes(99), "not a readable xlsx"),
    (b"PAR1\x15" + bytes(99), "cannot be read as Parquet"),
    ("", "no rows"),
    ("text,label\n", "no rows"),
    ("text,label\nwords,\n", "no row with both.*line 2: no label"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[m for _, m in REFUSED])
def test_doubt_and_damage_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"(?s)data.txt.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (rows("{t}\tx{p}\t{l}"), {"label_column": "3"}),
        (rows("{t},{l},x{p}", "text,Verdict,label\n"), {"label_column": "verdict"}),
        (rows("{t} too,{t},{l}", "text,b,label\n"), {"text_column": ("b",)}),
        (rows("{t} ::: {l}"), {"delimiter": ":::"}),
        (rows("{t}\t{l}"), {"delimiter": "tab"}),
        (rows("~{t}~,{l}"), {"quote": "~"}),
        (rows("{t},{l}", "Some words here,praise\n"), {"header": True}),
        (rows("{t},{l}", "one,praise\ntwo,blame\n"), {"skip_rows": 2}),
        (rows("{l} {t}"), {"format": "label-text"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_flags_override_guesses(read, content, options):
    assert pairs(read(content, **options)) == PAIRS


def test_no_header_keeps_the_first_row(read):
    assert pairs(read(CLEAN, header=False)) == [("text", "label"), *PAIRS]


@pytest.mark.parametrize(
    "options",
    [
        {"label_column": "nope"},
        {"label_column": "3"},
        {"label_column": "1", "text_column": ("text",)},
        {"encoding": "base64"},
        {"delimiter": ""},
        {"quote": "ab"},
        {"skip_rows": -1},
    ],
    ids=str,
)
def test_bad_flags_are_named(read, options):
    with pytest.raises(InputError, match="--" + list(options)[-1].replace("_", "-")):
        read(CLEAN, **options)


WORDY = st.text("ab ,;|\t\n\"'\\é", min_size=1, max_size=12).map(lambda text: f"so {text} it")


@given(
    texts=st.lists(WORDY, min_size=2, max_size=8),
    delimiter=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.sampled_from([1, -1]),
)
def test_what_the_csv_module_writes_is_read_back(
    tmp_path_factory, texts, delimiter, quoting, order
):
    written = [(text, ["pos", "neg"][i % 2]) for i, text in enumerate(texts)]
    content = io.StringIO()
    writer = csv.writer(content, delimiter=delimiter, quoting=quoting)
    writer.writerows(row[::order] for row in [("text", "label"), *written])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(content.getvalue().encode())
    assert pairs(read_examples(path)) == written


@given(st.lists(st.sampled_from([*"a1 ,;\t\n\n\"'[]{}:#", "text", "label", "pos", "__label__"])))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_text("".join(pieces))
    try:
        examples = read_examples(path)
    except InputError:
        return
    assert all(examples.texts)
    assert all(examples.labels)


@pytest.mark.parametrize(
    ("pattern", "head"),
    [
        ("{l},{t}", "How did you like the film?,Why? Tell us in your own words (if you like)"),
        ("{t},{l}", "Say what you think of it in a sentence:,Your verdict on the whole film:"),
        ("3/1/2026 9:0{i},{l},{t}", "Timestamp,Give your verdict on the film,Tell us why you do"),
    ],
)
def test_the_questions_of_a_form_are_its_header(read, pattern, head):
    examples = read(rows(pattern, head + "\n"))
    assert list(zip(examples.texts, examples.labels, strict=True)) == PAIRS


def test_a_question_above_ratings_is_a_header(read):
    head = "Timestamp,Email Address,How many stars would you give it?,What do you think of it?\n"
    examples = read(rows("3/1/2026 9:0{i},a{i}@example.com,{p},{t}", head))
    assert examples.labels == ["1", "0"] * 3


@pytest.mark.parametrize("first", ["Was it any good?,odd", "Well, was it any good at all?,praise"])
def test_a_first_text_that_asks_a_question_is_data(read, first):
    assert read(rows("{t},{l}", first + "\n")).texts[0] == first.rpartition(",")[0]


def test_a_lone_label_is_pointed_out(read, caplog):
    read(CLEAN + "One more text,prase\n")
    assert "line 8: the label 'prase' occurs only once" in caplog.text


def test_a_spreadsheet_error_is_no_text(read):
    examples = read(CLEAN + "#REF!,praise\n")
    assert (pairs(examples), examples.skipped) == (PAIRS, [(8, "the spreadsheet error #REF!")])


@pytest.mark.parametrize("options", [{"text_column": ("Zeile",)}, {"label_column": "Urteil"}])
def test_a_name_from_a_flag_finds_the_header_below_any_notes(read, options):
    notes = "Checked,true\nSigned,true\nShared,false\nLocked,false\n"
    assert pairs(read(rows("{t},{l}", notes + "Zeile,Urteil\n"), **options)) == PAIRS


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ("0 1 2 -1 -1.0", "0 1 2"),
        ("yes no - no", "yes no no"),
        ("-1 1 1", "-1 1 1"),
        ("-1 0 1", "-1 0 1"),
        ("-2 -1 0 1 2", "-2 -1 0 1 2"),
        ("+ - +", "+ - +"),
    ],
)
def test_a_mark_for_no_gold_label_is_skipped(read, labels, kept):
    examples = read(content := labelled(*labels.split()))
    assert examples.labels == kept.split()
    assert len(examples) + len(examples.skipped) == len(labels.split())
    assert read(content, literal_labels=True).labels == labels.split()


def test_a_model_s_labels_tell_what_minus_one_means(read):
    assert read(labelled("0", "-1"), known=["0", "1", "2"]).labels == ["0"]
    assert read(labelled("2", "-1"), known=["-1", "0", "1", "2"]).labels == ["2", "-1"]


@pytest.mark.parametrize("names", ["label,category", "topic,rating", "class,label"])
def test_two_named_columns_of_different_classes_need_the_flag(read, names):
    lines = (f"{text},{label},{'xyz'[n % 3]}\n" for n, (text, label) in enumerate(PAIRS))
    with pytest.raises(InputError, match=r"could each be the label.*--label-column"):
        read(content := f"text,{names}\n" + "".join(lines))
    assert pairs(read(content, label_column="2")) == PAIRS


@pytest.mark.parametrize("ending", ["|Site", " | The Site", ";Site", ",Site"])
def test_an_ending_that_all_lines_share_is_text(read, ending):
    assert pairs(read(rows("{l} {t}" + ending))) == [(t + ending, label) for t, label in PAIRS]


def test_labels_at_both_ends_of_a_line_need_the_flag(read):
    with pytest.raises(InputError, match="--format label-text or --format csv"):
        read(content := rows("{l} {t}|Site {p}"))
    assert read(content, format="label-text").labels == [label for _, label in PAIRS]


TURNS = [("user", "How much is the iron?"), ("assistant", "It is ninety crowns.")]


@pytest.mark.parametrize("task", ["classify", "multilabel", "language-model", "tag"])
@pytest.mark.parametrize(
    "record",
    [
        {"messages": [{"role": role, "content": text} for role, text in TURNS]},
        {"id": "a", "conversations": [{"from": role, "value": text} for role, text in TURNS]},
        {"messages": json.dumps([{"role": role, "content": text} for role, text in TURNS])},
        {"instruction": TURNS[0][1], "input": "", "output": TURNS[1][1]},
        {"prompt": TURNS[0][1], "completion": TURNS[1][1]},
    ],
)
def test_chats_and_prompts_are_refused_by_other_tasks(cli, tmp_path, record, task):
    (tmp_path / "a.json").write_text(json.dumps([record] * 3))
    run = cli("inspect", tmp_path / "a.json", "--task", task)
    assert (run.status, "holds conversations, or prompts" in run.err) == (2, True)


@pytest.mark.parametrize("labels", ["-1 yes no", "- 0 1 2", "- 0 1"])
def test_either_mark_of_no_label_is_known_beside_words_and_numbers(tmp_path, labels):
    rows = (f"Some words number {n},{label}\n" for n, label in enumerate(labels.split() * 3))
    (path := tmp_path / "a.csv").write_text("text,label\n" + "".join(rows))
    assert read_examples(path).labels == labels.split()[1:] * 3


@pytest.mark.parametrize(
    "names", ["predicted_label,gold", "label_pred,truth", "category,subcategory"]
)
def test_a_guess_or_a_finer_class_is_not_passed_over_or_taken_unasked(tmp_path, names):
    rows = (f"Some words number {n},{'ab'[n % 2]},{'xyz'[n % 3]}\n" for n in range(12))
    (path := tmp_path / "a.csv").write_text(f"text,{names}\n" + "".join(rows))
    with pytest.raises(InputError, match="could each be the label"):
        read_examples(path)


def test_a_short_subject_joins_the_text_unless_it_is_a_class(tmp_path):
    rows = (f"Parcel {'ABCD'[n]},It is {n} days late,{'ab'[n % 2]}\n" for n in range(4))
    (path := tmp_path / "a.csv").write_text("subject,message,category\n" + "".join(rows))
    assert read_examples(path).texts[0] == "Parcel A It is 0 days late"
    path.write_text(path.read_text().replace("Parcel C", "Parcel A"))
    assert read_examples(path).texts[0] == "It is 0 days late"
