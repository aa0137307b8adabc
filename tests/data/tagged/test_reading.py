"""Every form of the same two sentences gives the same entities."""

import gzip
import json

import pytest

from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.tagged.reading import is_tagged, read_tagged
from newtoncg.data.tagged.spans import as_span
from newtoncg.errors import InputError

TOKENS = [["Ada", "Lim", "said", '"', "null", '"', "."], ["#", "1", ",", "Oslo", "Lima", "."]]
BIO = [["B-PER", "I-PER", "O", "O", "O", "O", "O"], ["O", "O", "O", "B-LOC", "B-LOC", "O"]]
IOB1 = [["I-PER", "I-PER", "O", "O", "O", "O", "O"], ["O", "O", "O", "I-LOC", "B-LOC", "O"]]
BIOES = [["B-PER", "E-PER", "O", "O", "O", "O", "O"], ["O", "O", "O", "S-LOC", "S-LOC", "O"]]
BILOU = [["B_PER", "L_PER", "O", "O", "O", "O", "O"], ["O", "O", "O", "U_LOC", "u_LOC", "O"]]
TEXTS = [" ".join(tokens) for tokens in TOKENS]
SPANS = [[(0, 7, "PER")], [(6, 10, "LOC"), (11, 15, "LOC")]]


def conll(line="{token}\t{tag}", tags=BIO, gap="\n", quoted=False):
    def cell(token):
        return '"' + token.replace('"', '""') + '"' if quoted and token in '",' else token

    return gap.join(
        "".join(
            line.format(token=cell(token), tag=tag, n=n, sentence=sentence) + "\n"
            for n, (token, tag) in enumerate(zip(*pair, strict=True), 1)
        )
        for sentence, pair in enumerate(zip(TOKENS, tags, strict=True), 1)
    )


def records(make):
    rows = zip(TOKENS, BIO, TEXTS, SPANS, strict=True)
    return "".join(json.dumps(make(*row)) + "\n" for row in rows)


def objects(spans, *keys):
    return [dict(zip(keys, span, strict=True)) for span in spans]


def table(spell):
    cells = [
        [spell(each).replace('"', '""') for each in row] for row in zip(TOKENS, BIO, strict=True)
    ]
    return "tokens,tags\n" + "".join('"{}","{}"\n'.format(*row) for row in cells)


FORMS = {
    "bio": conll(),
    "iob1": conll(tags=IOB1),
    "bioes": conll(tags=BIOES),
    "bilou": conll(tags=BILOU),
    "suffixes": conll(tags=[[t[2:] + "-"[: len(t) - 1] + t[0] for t in row] for row in BIO]),
    "suffixes, bilou": conll(tags=[[t[2:] + t[1:2] + t[0] for t in row] for row in BILOU]),
    "suffixes, dashes": conll(tags=[[f"{t[2:]}_{t[0]}" if t[1:] else "-" for t in r] for r in BIO]),
    "colons": conll(tags=[[t.replace("-", ":") for t in row] for row in BIO]),
    "bare i": conll(tags=[[t.replace("I-PER", "I") for t in row] for row in BIO]),
    "heads that repeat": conll("{n}\t{token}\t0\troot\t{tag}"),
    "spaces": conll("{token}   {tag} "),
    "tag first": conll("{tag}\t{token}"),
    "conll 2003": "-DOCSTART- -X- -X- O\n\n" + conll("{token} NN I-NP {tag}"),
    "numbered, nested": "#\tsource\n" + conll("{n}\t{token}\t{tag}\tO"),
    "comments": "# id = 1\n" + conll(gap="\n# id = 2\n"),
    "windows": "\ufeff" + conll(gap="\t\n\n").replace("\n", "\r\n"),
    "double spaced": conll().replace("\n", "\r\r\n"),
    "title, header": "My corpus\n\nWord\tTag\n" + conll(),
    "fence": f"```tsv\n{conll()}```\n",
    "csv": conll("{token},{tag}", gap=",\n", quoted=True),
    "semicolons": conll("{token};{tag}", quoted=True),
    "sheet as tsv": conll().replace('"', '""""'),
    "sentence column": "Sentence #,Word,POS,Tag\n"
    + conll("S{sentence},{token},X,{tag}", gap="", quoted=True),
    "sentence numbers": conll("{sentence}\t{token}\t{tag}", gap=""),
    "lists": records(lambda t, g, *_: {"id": 1, "tokens": t, "ner_tags": g, "pos": ["X"] * len(t)}),
    "python lists": table(repr),
    "words in cells": table(" ".join),
    "doccano": records(lambda *r: {"text": r[2], "label": r[3], "note": "x"}),
    "doccano objects": records(
        lambda *r: {"text": r[2], "entities": objects(r[3], "start_offset", "end_offset", "label")}
    ),
    "prodigy": records(lambda *r: {"text": r[2], "spans": objects(r[3], "start", "end", "label")}),
    "prodigy, a span rejected": records(
        lambda *r: {
            "text": r[2],
            "spans": [
                *objects(r[3], "start", "end", "label"),
                {"start": 0, "end": 1, "label": "BAD", "answer": "reject"},
            ],
        }
    ),
    "chunks": records(lambda t, g, *_: {"tokens": t, "tags": g, "other": ["B-NP", *g[1:]]}),
    "spacy": json.dumps([[t, {"entities": s}] for t, s in zip(TEXTS, SPANS, strict=True)]),
}


def write(tmp_path, text):
    (path := tmp_path / "data.txt").write_bytes(text.encode())
    return path


def assert_right(path):
    assert is_tagged(path, NO_OPTIONS)
    sentences = read_tagged(path).sentences
    assert [each.text for each in sentences] == TEXTS
    assert [each.spans for each in sentences] == SPANS


@pytest.mark.parametrize("form", FORMS)
def test_forms(tmp_path, form):
    assert_right(write(tmp_path, FORMS[form]))


def test_label_studio(tmp_path):
    def task(text, spans):
        values = [{"start": a, "end": b, "text": text[a:b], "labels": [c]} for a, b, c in spans]
        results = [{"type": "labels", "value": value} for value in values]
        return {"id": 1, "data": {"text": text}, "annotations": [{"result": results}]}

    assert_right(write(tmp_path, json.dumps(list(map(task, TEXTS, SPANS)), indent=1)))


@pytest.mark.parametrize("key", ["annotations", "completions"])
def test_label_studio_gives_neither_guesses_nor_a_blend_of_annotators(tmp_path, key):
    def work(spans):
        return {"result": [{"value": {"start": a, "end": b, "labels": [c]}} for a, b, c in spans]}

    wrong = work([(0, 1, "BAD")])
    tasks = [
        {"data": {"text": text}, key: [wrong, work(s) | {"prediction": wrong}, work(s[::-1])]}
        for text, s in zip(TEXTS, SPANS, strict=True)
    ]
    undone = {"data": {"text": "Ada was never annotated"}, "predictions": [wrong]}
    assert_right(write(tmp_path, json.dumps([undone, *tasks])))


@pytest.mark.parametrize(
    "make",
    [
        lambda *r: {"text": r[2], "label": r[3], "pred_entities": [[0, 1, "BAD"]]},
        lambda t, g, *_: {"tokens": t, "ner_tags": g, "nested": ["B-BAD", *g[1:]]},
    ],
)
def test_two_keys_of_entities_draw_a_question(tmp_path, make):
    with pytest.raises(InputError, match="could each be the tags"):
        read_tagged(write(tmp_path, records(make)))


def test_a_span_s_label_may_be_a_number(tmp_path):
    text = records(lambda *r: {"text": r[2], "spans": [{"start": 0, "end": 1, "label": 7}]})
    assert read_tagged(write(tmp_path, text)).sentences[1].spans == [(0, 1, "7")]


def test_packed_files(tmp_path):
    import openpyxl
    import pyarrow.parquet

    (tmp_path / "a.gz").write_bytes(gzip.compress(conll().encode("utf-16")))
    book = openpyxl.Workbook()
    for line in ["token\ttag", *conll().splitlines()]:
        book.active.append(line.split("\t"))
    book.save(tmp_path / "a.xlsx")
    lists = pyarrow.table({"tokens": TOKENS, "tags": BIO})
    pyarrow.parquet.write_table(lists, tmp_path / "a.parquet")
    for name in "a.gz", "a.xlsx", "a.parquet":
        assert_right(tmp_path / name)


def test_plain_tags_are_runs_only_where_most_are_o(tmp_path):
    runs = read_tagged(write(tmp_path, conll(tags=[[t[2:] or t for t in row] for row in BIO])))
    assert [each.spans for each in runs.sentences] == [[(0, 7, "PER")], [(6, 15, "LOC")]]
    path = write(tmp_path, "I\tO\nsee\tV\nsee\tV\n.\tP\n\nGo\tV\n!\tP\n")
    assert is_tagged(path, NO_OPTIONS)
    assert [span.label for span in read_tagged(path).sentences[0].spans] == ["O", "V", "V", "P"]


def test_conll_u_gives_parts_of_speech_or_the_named_column(tmp_path):
    rows = [("1-2", "del", "_"), ("1", "de", "ADP"), ("2", "el", "DET"), ("3", ".", "PUNCT")]
    sentence = "# text = del.\n" + "".join(
        f"{n}\t{w}\t{w}\t{t}\tx" + "\t_" * 5 + "\n" for n, w, t in rows
    )
    path = write(tmp_path, f"{sentence}\n{sentence}")
    assert is_tagged(path, NO_OPTIONS)
    first, _ = read_tagged(path).sentences
    assert first.spans == [(0, 2, "ADP"), (3, 5, "DET"), (6, 7, "PUNCT")]
    assert read_tagged(path, ReadOptions(label_column="5")).sentences[0].spans[0].label == "x"


def test_spans_are_trimmed_and_misfits_are_named(tmp_path, caplog):
    row = {"text": "🙂 Ada  flew", "label": [[1, 7, "PER"], [7, 10, "per"], [1, 7, "PER"]]}
    path = write(tmp_path, json.dumps(row) + '\n{"text": "None", "label": []}\n')
    assert [s.spans for s in read_tagged(path).sentences] == [[(2, 5, "PER"), (7, 10, "PER")], []]
    assert "1 of 2 spans divide a word" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no tags"),
        (conll().replace("said\tO", "said"), "line 3: 'said' has 1 field"),
        (conll().replace("I-PER", "PER"), "line 2: the tag 'PER' is not O"),
        (conll().replace("\n\n", "\n").replace("\n", "\n\n"), "empty line after each token"),
        ("a fine film\tpos\na bad film\tneg\n", "leave out --task tag"),
        ('{"text": "a", "label": "pos"}\n', "found neither"),
        (FORMS["lists"].replace('"I-PER", ', ""), "line 1: 7 tokens have 6 tags"),
        (FORMS["doccano"].replace("11, 15", "11, 99"), "line 2: the span from 11 to 99"),
        (FORMS["doccano"].replace('11, 15, "LOC"', "11"), "line 2: '11' is not a span"),
        (FORMS["prodigy"].replace('"end": 7', '"end": 7, "text": "Ada"'), "'Ada Lim', not 'Ada'"),
        (json.dumps({"text": "a" * 1_000_001, "label": [[0, 1, "A"]]}), "limit of 1,000,000"),
        ("".join(f"a\tB-{n}\nb\tO\n\n" for n in range(201)), "201 types of tag; the limit is 200"),
    ],
    ids=range(12),
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_tagged(write(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        ";;\n;:;#N/A",
        "a fine film\tpos\n\na bad film\tneg\n",
        "Ada\tf\nBen\tm\n\nCara\tf\nDan\tm\n",
        "CD19\tB-cell\nCD3\tT-cell\nCD20\tB-cell\n",
        '{"text": "two words", "tags": ["a", "b"]}\n' * 3,
        '{"text": "no labels", "labels": [0, 1, 1]}\n' * 3,
    ],
)
def test_other_tasks_files_are_not_claimed(tmp_path, text):
    assert not is_tagged(write(tmp_path, text), NO_OPTIONS)


def test_groups_of_words_are_in_doubt(tmp_path):
    with pytest.raises(InputError, match=r"--task tag.*--task classify"):
        is_tagged(write(tmp_path, "a\tX\nb\tY\nc\tX\nd\tY\n\n" * 5), NO_OPTIONS)


def test_ncbi(shared_data):
    sentences = read_tagged(shared_data / "ncbi_disease" / "train.tsv.gz").sentences
    counts = [sum(len(each[part]) for each in sentences) for part in (1, 2)]
    assert [len(sentences), *counts] == [5432, 5145, 136_086]


NESTED = {"tokens": ["Ada", "saw", "Oslo"], "a": ["B-PER", "O", "B-ORG"], "b": ["O", "O", "B-LOC"]}


def found(path, **options):
    sentences = read_tagged(path, ReadOptions(**options)).sentences
    return [[(s.text[start:end], label) for start, end, label in s.spans] for s in sentences]


def span(start, end, label, **more):
    return {"value": {"start": start, "end": end, "labels": [label], **more}}


def test_a_model_s_guesses_are_no_entities(tmp_path):
    guess = {"result": [span(4, 8, "VERB")]}
    done = {"result": [span(0, 3, "PER")], "prediction": guess}
    tasks = [[done], [{"result": []}], [], [{**guess, "was_cancelled": True}]]
    tasks = [
        {"data": {"text": "Ada flew"}, "annotations": a, "predictions": [guess]} for a in tasks
    ]
    path = write(tmp_path, json.dumps(tasks))
    assert found(path) == [[("Ada", "PER")], []]
    assert [line for line, _ in read_tagged(path).skipped] == [3, 4]


@pytest.mark.parametrize("width", [1, 2])
def test_offsets_may_count_utf_16_units(tmp_path, caplog, width):
    """The second text's span falls on a word either way, so the first decides."""
    rows = [("🙂 Ada flew", width + 1), ("🙂🙂🙂🙂 Ada and Bob", 4 * width + 1), ("Ada", 0)]
    lines = (json.dumps({"text": text, "label": [[at, at + 3, "PER"]]}) for text, at in rows)
    assert found(write(tmp_path, "\n".join(lines))) == [[("Ada", "PER")]] * 3
    assert not caplog.text


def test_offsets_may_count_an_accent_with_its_letter(tmp_path):
    record = {"text": "Zoe\u0308 saw Oslo", "label": [[0, 3, "PER"], [8, 12, "LOC"]]}
    assert found(write(tmp_path, json.dumps(record))) == [[("Zoe\u0308", "PER"), ("Oslo", "LOC")]]


@pytest.mark.parametrize("word", ["Ada", "and"])
def test_a_span_s_own_text_settles_its_offsets(tmp_path, caplog, word):
    marks = {"start": 9, "end": 12, "label": "X"}
    record = {"text": "🙂🙂🙂🙂 Ada and Bob", "spans": [marks | {"text": word}]}
    assert found(write(tmp_path, json.dumps(record))) == [[(word, "X")]]
    found(write(tmp_path, json.dumps(record | {"spans": [marks]})))
    assert caplog.text.count("other counts fit too") == 1


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("1\tAda\tB-PER\tO\n2\tsaw\tO\tO\n3\tOslo\tB-ORG\tB-LOC\n\n" * 2, "3"),
        (json.dumps([NESTED]), "a"),
    ],
)
def test_two_columns_of_tags_need_the_flag(tmp_path, text, column):
    path = write(tmp_path, text)
    assert is_tagged(path, NO_OPTIONS)
    with pytest.raises(InputError, match=r"could each be the tag.*--label-column"):
        read_tagged(path)
    assert found(path, label_column=column)[0] == [("Ada", "PER"), ("Oslo", "ORG")]


def test_conll_u_words_may_hold_spaces(tmp_path):
    words = [("Hà Nội", "PROPN"), ("thủ đô", "NOUN"), ("Việt Nam", "PROPN")]
    lines = (f"{n}\t{w}\t{w}\t{t}" + "\t_" * 6 + "\n" for n, (w, t) in enumerate(words, 1))
    assert is_tagged(path := write(tmp_path, "# text = x\n" + "".join(lines)), NO_OPTIONS)
    assert found(path) == [words]


def test_prefixed_tokens_may_hold_spaces(tmp_path):
    assert is_tagged(path := write(tmp_path, "Hà Nội\tB-LOC\nthủ đô\tO\n\n" * 2), NO_OPTIONS)
    assert found(path) == [[("Hà Nội", "LOC")]] * 2


@pytest.mark.parametrize(("end", "counted"), [("\n", 1), ("\r\n", 2), ("\r\n", 1)])
def test_brat(tmp_path, end, counted):
    at = 8 + counted
    notes = ["T1\tPER 0 3\tAda", "R1\tTo Arg1:T1 Arg2:T2", "#1\tAnnotatorNotes T1\tShe"]
    notes += [f"T2\tLOC {at} {at + 3};{at + 4} {at + 8}\tNew York", ""]
    files = {"a.txt": f"Ada flew{end}New York", "a.ann": end.join(notes), "annotation.conf": "x"}
    for name, text in (files | {"b.txt": "Nobody", "b.ann": "", "c.txt": "Not yet"}).items():
        (tmp_path / name).write_bytes(text.encode())
    assert is_tagged(tmp_path, NO_OPTIONS)
    assert found(tmp_path) == [[("Ada", "PER"), ("New York", "LOC")], []]
    assert read_tagged(tmp_path).skipped == [(3, "c.txt has no text or no .ann")]
    (tmp_path / "b.ann").write_text("T1\tPER 0 3\tAda\n")
    with pytest.raises(InputError, match=r"b\.ann: .*'Nob', not 'Ada'"):
        read_tagged(tmp_path)


def test_the_column_named_as_the_token_is_never_the_tag(tmp_path):
    path = write(tmp_path, "NOUN\tdogs\nVERB\trun\n\n" * 2)
    assert found(path, text_column=("2",)) == [[("dogs", "NOUN"), ("run", "VERB")]] * 2


@pytest.mark.parametrize("spell", [float, str])
def test_offsets_may_be_spelled_as_a_spreadsheet_does(spell):
    assert as_span({"start": spell(0), "end": spell(3), "labels": ["PER"]}) == (0, 3, "PER")
    assert as_span({"start": spell(0.5), "end": spell(3), "labels": ["PER"]}) is None
