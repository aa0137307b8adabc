"""Punctuation inside labels and texts is no structure, and a file that is no table is refused."""

import io
import tarfile

import pytest

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError

TEXTS = ["Soup was cold", "Roses need water", "Good wine list", "Our fence fell", "Tea", "A spade"]


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def check(write, pattern, texts, labels):
    labels = labels * (len(texts) // len(labels))
    lines = (pattern.format(t=t, l=label) + "\n" for t, label in zip(texts, labels, strict=True))
    examples = read_examples(write("".join(lines)))
    assert (examples.texts, examples.labels) == (texts, labels)


@pytest.mark.parametrize("labels", [["Food,Drink", "Home"], ["Food,Drink", "Home;Garden"]])
@pytest.mark.parametrize("pattern", ["__label__{l} {t}", "{t} __label__{l}", "__label__{l}, {t}"])
def test_a_fasttext_label_is_a_whole_word(write, pattern, labels):
    check(write, pattern, TEXTS, labels)


def test_fasttext_labels_after_a_byte_order_mark(write):
    check(write, "\ufeff__label__{l} {t}", TEXTS, ["food", "home"])


def test_fasttext_labels_that_run_into_their_texts_need_the_flag(write):
    path = write("".join(f"__label__{'ab'[i % 2]},{text}\n" for i, text in enumerate(TEXTS)))
    with pytest.raises(InputError, match="--format fasttext or --format csv"):
        read_examples(path)
    examples = read_examples(path, ReadOptions(format="csv"))
    assert (examples.texts, examples.labels) == (TEXTS, ["a", "b"] * 3)


@pytest.mark.parametrize("pattern", ["{t},{l}", "{l},{t}", '"{t}",{l}', "{t}\t{l}"])
@pytest.mark.parametrize(
    "tail", [" | Daily News", "|Daily News", "; and so on", " | part {}", "|{}"]
)
def test_a_delimiter_in_every_text_is_still_text(write, pattern, tail):
    check(write, pattern, [text + tail.format(i) for i, text in enumerate(TEXTS)], ["a", "b"])


@pytest.mark.parametrize("pattern", ["{t}|{l}", "{t} | {l}", "{l};{t}"])
@pytest.mark.parametrize("tail", [", I think", ", see part {}", " for 1,{}00"])
def test_a_comma_in_every_text_is_still_text(write, pattern, tail):
    check(write, pattern, [text + tail.format(i) for i, text in enumerate(TEXTS)], ["a", "b"])


def test_two_delimiters_that_each_cut_off_classes_need_the_flag(write):
    path = write("".join(f"{'ab'[i % 2]},{t}|{'xy'[i // 3]}\n" for i, t in enumerate(TEXTS)))
    with pytest.raises(InputError, match=r"'\|' or ',' could divide.*--delimiter"):
        read_examples(path)
    assert read_examples(path, ReadOptions(delimiter=",")).labels == ["a", "b"] * 3


@pytest.mark.parametrize(
    "lines",
    [
        [f"Hi,{text}" for text in TEXTS],
        [f"{text},thanks" for text in TEXTS],
        [f"{text}|Daily News" for text in TEXTS],
        ["你好,我想退货", "你好,发票在哪里", "请问,几点开门"],
        ["1,000 thanks", "1,000 thanks", "2,500 is too much"],
        ["Thanks, user", "Well, it works", "Oh, it broke"],
        [f"<p>{text}</p>" for text in TEXTS],
        ["Questions:", *(f"- {text}" for text in TEXTS)],
    ],
    ids=ascii,
)
def test_predict_keeps_the_lines_of_a_text_file_whole(write, lines):
    inputs = read_inputs(write("\n".join(lines)), ReadOptions(), known_labels=["a", "b"])
    assert [item.text for item in inputs.items] == lines


@pytest.mark.parametrize("content", ["one,a\ntwo,b\n", "id, text\n1, one\n2, two\n"])
def test_predict_still_knows_a_table_by_its_labels_or_header(write, content):
    inputs = read_inputs(write(content), ReadOptions(), known_labels=["a", "b"])
    assert [item.text for item in inputs.items] == ["one", "two"]


FOREIGN = [
    ("a gettext", '#, fuzzy\nmsgid ""\nmsgstr ""\n\n#: a.py:1\nmsgid "Go"\nmsgstr "Geh"\n'),
    ("YAML", 'version: "3"\nnlu:\n- intent: pay\n  examples: |\n    - My bill\n    - A fee\n'),
    ("YAML", "# Tickets\n---\n- text: My bill, again\n  label: pay\n- text: No, no\n  label: x\n"),
    ("XML", '<?xml version="1.0"?>\n<rows>\n<row label="a">One,\ntwo</row>\n</rows>\n'),
    ("XML", '<rows>\n  <row label="a">One</row>\n  <row label="b">Two</row>\n</rows>\n'),
    ("HTML", "<!DOCTYPE html>\n<html>\n<p>Not found</p>\n<p>Try again</p>\n</html>\n"),
    ("HTML", '<table border="1">\n<tr><td>One</td><td>a</td></tr>\n</table>\n'),
    ("LIBSVM", "+1 6:0.81 10:0.35\n-1 2:1 7:1e-3\n+1 3:0.5\n"),
    ("LIBSVM", "2 qid:1 1:1 # first\n0,3 qid:1 4:0.2\n"),
    ("ARFF", "% Tickets\n@relation tickets\n@attribute text string\n@data\n'One',a\n'Two',b\n"),
    ("SQL", "BEGIN;\nINSERT INTO t VALUES ('One','a');\nINSERT INTO t VALUES ('Two','b');\n"),
    ("TOML", '[[rows]]\ntext = "One"\nlabel = "a"\n[[rows]]\ntext = "Two"\nlabel = "b"\n'),
]
ONLY_IF_LABELLED = [
    ("YAML", "pay:\n  - My bill\n  - A fee\nlogin:\n  - No entry\n"),
    ("YAML", "- [My bill, pay]\n- [A fee, pay]\n"),
    ("XML", '<row label="a">One</row>\n<row label="b">Two</row>\n'),
]


@pytest.mark.parametrize(("kind", "content"), FOREIGN + ONLY_IF_LABELLED)
def test_what_is_no_table_is_refused_by_name(write, kind, content):
    with pytest.raises(InputError, match=f"data.txt looks like {kind}.*--format"):
        read_examples(write(content))


@pytest.mark.parametrize(("kind", "content"), FOREIGN)
def test_predict_takes_it_as_lines_only_on_request(write, kind, content):
    with pytest.raises(InputError, match=f"looks like {kind}"):
        read_inputs(write(content), ReadOptions())
    inputs = read_inputs(write(content), ReadOptions(format="lines"))
    assert len(list(inputs.items)) == content.count("\n")


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("{t},{l}", "<html><p>{}</p></html>"),
        ("{t}\t{l}", "<b>{}</b>"),
        ("{l} {t}", "10:30 {}"),
        ("{t},{l}", "- Note: {}"),
        ("{l},{t}", "INSERT INTO t VALUES ('{}');"),
    ],
)
def test_texts_may_hold_markup(write, pattern, text):
    check(write, pattern, [text.format(t) for t in TEXTS], ["pos", "neg"])


def test_a_tar_archive_is_known_inside_gzip(write):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(write("text,label\none,a\n"), "data.csv")
    with pytest.raises(InputError, match="is a tar archive"):
        read_examples(write(packed.getvalue()))
