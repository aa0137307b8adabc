"""Every input to `predict` gives one item, in order."""

import io
import os
import sys
from pathlib import Path

import pytest

from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError


@pytest.fixture
def inputs(tmp_path):
    def inputs(name, content, **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_inputs(tmp_path / name, ReadOptions(**options), known_labels=["good", "bad"])

    return inputs


@pytest.mark.parametrize(
    "lines",
    [
        ["one", "", "three", ""],
        ["", "text", "review"],
        ["Hello, world", "Hello, you", "Hello, all"],
        ['"Opens', "a;b", 'closes"'],
        ["good film", "bad film"],
        ["[sic] so", "{braces}", "# hash"],
        ["a\tb", "next\x85line", "c"],
        [],
    ],
    ids=str,
)
def test_plain_lines_stay_whole(inputs, lines):
    found = inputs("texts.txt", "".join(f"{line}\n" for line in lines))
    assert found.columns == ["text"]
    assert list(found.items) == [(n, line, [line]) for n, line in enumerate(lines, 1)]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "id,text\n1,one\n2,\n3,a, b", ["one", "", "a, b"]),
        ("a.csv", 'text\none\n\n"a, b"\nc, d\n""\n', ["one", "", "a, b", "c, d", ""]),
        ("a.csv", "Customer comment\nit was fine\n", ["it was fine"]),
        ("a.csv", "great review\nit was fine\n", ["great review", "it was fine"]),
        ("a.csv", "Well, it works\nOh, it broke\n", ["Well, it works", "Oh, it broke"]),
        ("a.csv", "Nr;Eintrag\n1;so gut\n2;so la la\n", ["so gut", "so la la"]),
        ("a.txt", "score;Eintrag\n1.5;so gut\n2;so la la\n", ["so gut", "so la la"]),
        ("a.csv", "id,text\n", []),
        ("a.csv", "Survey\n\ntext\none\n", ["one"]),
        ("a.txt", "fine film\tgood\ndull film\tbad\n", ["fine film", "dull film"]),
        ("a.txt", "good a film\nbad a play\n" * 5, ["a film", "a play"] * 5),
        ("a.txt", "__label__a one\n__label__b two\nthree\n", ["one", "two", "three"]),
        ("a.txt", '{"id": 1, "body": "one"}\n{"id": 2}\n', ["one", ""]),
        ("a.json", '["one", "two"]', ["one", "two"]),
        ("a.jsonl", '"one"\n"two"\n', ["one", "two"]),
    ],
)
def test_tables_give_their_text_column(inputs, name, content, texts):
    found = inputs(name, content)
    items = list(found.items)
    assert [item.text for item in items] == texts
    assert all(len(item.cells) == len(found.columns) for item in items)


def test_empty_texts_are_reported(inputs, caplog):
    assert len(list(inputs("a.csv", "id,text\n1,one\nTotal,\n").items)) == 2
    assert "1 of the inputs had no text" in caplog.text


def test_cells_are_kept_as_they_were(inputs):
    found = inputs("a.jsonl", '{"id": 7, "text": " hi ", "user": {"tags": ["a", "b"]}}')
    assert found.columns == ["id", "text", "user.tags"]
    assert list(found.items) == [(1, "hi", [7, " hi ", ["a", "b"]])]


def test_no_encoding_gives_half_an_emoji(inputs):
    assert next(inputs("a.txt", "cut +2D0-\n", encoding="utf-7").items).cells == ["cut ?"]


def test_two_possible_texts_need_the_flag(inputs):
    content = "asked,answered\nis it open now,yes it is open\n"
    with pytest.raises(InputError, match="--text-column"):
        inputs("a.csv", content, header=True)
    assert next(inputs("a.csv", content, text_column=("asked",)).items).text == "is it open now"


def test_labels_never_stand_in_for_a_missing_text(inputs):
    with pytest.raises(InputError, match="no column looks like the text"):
        inputs("a.csv", "id,label\n1,Sports\n2,World news\n")


def test_a_pipe_is_answered_before_it_ends(monkeypatch):
    reader, writer = os.pipe()
    with os.fdopen(reader) as stdin, os.fdopen(writer, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write(b"first, line\n")
        items = read_inputs(None, ReadOptions()).items
        assert next(items).text == "first, line"
        pipe.write(b"second\n")
        assert next(items).text == "second"


@pytest.mark.parametrize(
    "content", [b"id,text\n1,one\n", b'{"id": 1, "text": "one"}\n', b'{\n "text": "one"\n}\n']
)
def test_a_piped_table_is_known_by_its_first_line(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert [item.text for item in read_inputs(Path("-"), ReadOptions()).items] == ["one"]
