"""Running text: how it is read, cut into passages and tokenised to disk."""

import gzip
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.corpora import documents
from newtoncg.data.corpora.documents import read_documents
from newtoncg.data.options import NO_OPTIONS, ReadOptions
from newtoncg.data.text.subwords import END, train_subwords
from newtoncg.data.text.token_file import encode_plain, write_tokens
from newtoncg.errors import InputError

TEXT = "One, two;\n\n  été 三 [END] four five six\n"


def texts(source, options=NO_OPTIONS, most=2000):
    found = []
    for text, opens in read_documents(source, options).passages(most):
        assert 0 < len(text.encode()) <= most
        found += [text] if opens else [found.pop() + text]
    return found


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
)
def test_a_text_is_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    assert texts(tmp_path / "a.txt") == [TEXT]
    assert read_documents(tmp_path / "a.txt", NO_OPTIONS).size == len(TEXT.encode())


@given(st.lists(st.text("a \n\té三🙂", min_size=1), min_size=1, max_size=3), st.integers(4, 12))
def test_passages_lose_nothing(tmp_path_factory, written, most):
    folder = tmp_path_factory.mktemp("texts")
    for number, text in enumerate(written):
        (folder / f"{number}.txt").write_bytes(text.encode())
    assert texts(folder, most=most) == written


def test_a_folder_gives_its_visible_files_in_order(tmp_path):
    for name, text in {
        "b/c.md": "2",
        "a.txt": "1",
        ".git/x": "no",
        "a.txt~": "no",
        "e": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert texts(tmp_path) == ["1", "2"]
    assert read_documents(tmp_path, NO_OPTIONS).empty == [str(tmp_path / "e")]


def test_each_row_of_a_table_is_a_document(tmp_path):
    content = '{"id": 1, "text": "one\\ntwo", "note": "x"}\n{"id": 2, "text": "3", "note": "y"}\n'
    (path := tmp_path / "a.JSONL").write_text(content)
    assert texts(path) == ["one\ntwo\n", "3\n"]
    assert texts(path, ReadOptions(text_column=("note",))) == ["x\n", "y\n"]
    assert texts(path, ReadOptions(format="lines")) == [content]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no text"),
        (b"a\nb\ncaf\xe9 c", "line 3: byte 0xe9 is not valid utf-8.*--encoding"),
        ("a\nb".encode("utf-16-le"), "NUL bytes.*--encoding utf-16-le"),
        (b"a long line\nand a \0", "has NUL bytes"),
        (b"a" * 101, "past the limit"),
        (gzip.compress(b"a" * 101, mtime=0), "past the limit"),
    ],
)
def test_what_is_no_text_or_too_long_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(documents, "MAX_BYTES", 100)
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_documents(tmp_path / "a.txt", NO_OPTIONS)


def test_tokens_on_disk_are_those_of_the_whole_documents(tmp_path):
    written = [TEXT * 300, TEXT]
    for number, text in enumerate(written):
        (tmp_path / f"{number}.txt").write_bytes(text.encode())
    tokenizer = train_subwords([TEXT * 3], 300)
    tokenizer.normalizer = None
    file = write_tokens(read_documents(tmp_path, NO_OPTIONS).passages(40), tokenizer, END)
    first, second = encode_plain(tokenizer, written)
    assert file.ids.tolist() == [END, *first, END, *second]
    assert (file.counts[END], file.size) == (2, 301 * len(TEXT.encode()))
    assert file.windows(np.array([file.tokens]), 3).tolist() == [[second[-1], END, first[0]]]
    assert isinstance(file.ids, np.memmap)
    assert deepcopy(file).ids is file.ids
