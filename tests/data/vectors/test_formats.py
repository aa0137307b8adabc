import gzip
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.vectors.formats import read_vectors
from newtoncg.errors import InputError

WORDS = {"the": [0.5, -1.0, 2.0], "1990": [0.0, 0.25, 1e-3], "café": [3.0, 0.0, -0.125]}


def as_text(words, header=False, end="\n"):
    lines = [" ".join([word, *map(str, vector)]) for word, vector in words.items()]
    return ((f"{len(words)} 3\n" if header else "") + "".join(x + end for x in lines)).encode()


def as_binary(words, between=b""):
    return f"{len(words)} 3\n".encode() + b"".join(
        word.encode() + b" " + np.array(vector, "<f4").tobytes() + between
        for word, vector in words.items()
    )


def read(path, data=None, **options):
    if data is not None:
        path.write_bytes(data)
    return {word: parse().tolist() for word, parse in read_vectors(path, **options)}


def rounded(words):
    return {word: np.float32(vector).tolist() for word, vector in words.items()}


FORMS = {
    "glove": as_text(WORDS),
    "fasttext": as_text(WORDS, header=True, end=" \n"),
    "word2vec": as_binary(WORDS),
    "word2vec with newlines": as_binary(WORDS, b"\n"),
    "no final newline": as_text(WORDS)[:-1],
    "windows": b"\xef\xbb\xbf" + as_text(WORDS, header=True).replace(b"\n", b"\r\n"),
    "utf-16": as_text(WORDS, header=True).decode().encode("utf-16"),
    "blank lines": b"\n" + as_text(WORDS, header=True, end="\n\n"),
    "tabs": as_text(WORDS, header=True).replace(b" ", b"\t"),
    "aligned": as_text(WORDS, header=True).replace(b" ", b"   "),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_plain_and_packed(tmp_path, form):
    with zipfile.ZipFile(tmp_path / "zipped", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "Vectors.")
        archive.writestr("__MACOSX/._vectors", "\0")
        archive.writestr("vectors", FORMS[form])
    assert read(tmp_path / "zipped") == rounded(WORDS)
    assert read(tmp_path / "plain", FORMS[form]) == rounded(WORDS)
    assert read(tmp_path / "gzipped", gzip.compress(FORMS[form])) == rounded(WORDS)


def test_words_may_hold_spaces_of_every_kind(tmp_path):
    odd = [". . .", "at a@b.org", "route 66", "web 2.0", "\xa0", "a\xa0b", "x\x85", "\u2028", '"']
    words = WORDS | {word: [1.0, 2.0, 3.0] for word in odd}
    assert read(tmp_path / "glove", as_text(words)) == rounded(words)


@given(
    st.dictionaries(
        st.text(
            st.characters(exclude_categories=["Cc", "Cs"], exclude_characters=" \ufeff"), min_size=1
        ),
        st.lists(
            st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=3, max_size=3
        ),
        min_size=1,
    )
)
def test_any_words_and_numbers_round_trip(words):
    with tempfile.TemporaryDirectory() as folder:
        for data in as_text(words), as_text(words, True), as_binary(words), as_binary(words, b"\n"):
            assert read(Path(folder, "vectors"), data) == words


def test_binary_records_span_blocks(tmp_path):
    words = {f"word{index}": [index, 0.5, -index] for index in range(50_000)}
    assert read(tmp_path / "large", as_binary(words)) == words


def test_an_archive_of_several_files_needs_one_named(tmp_path):
    path = tmp_path / "glove.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("1d.txt", "the 0.5\n")
        archive.writestr("3d.txt", as_text(WORDS))
    with pytest.raises(InputError, match=r"glove\.zip.1d\.txt, .*glove\.zip.3d\.txt"):
        read(path)
    assert read(path / "3d.txt") == rounded(WORDS)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no vectors"),
        (b"3 3\n", "no vectors"),
        (b"text,label\nfine,pos\n", "not a word and numbers"),
        (b"a 1 2 3\nb 1 2\n", "line 2: expected a word and 3 numbers, found 2"),
        (b"a 0.125 0.250\nb 0.125 0.250 0.375\n", "line 2: .* 2 numbers, found 3"),
        (b"2 2\na 1 2 3\nb 1 2 3\n", "line 2: .* 2 numbers, found 3"),
        (b"2 4\na 1 2 3\nb 1 2 3\n", "line 2: .* 4 numbers, found 3"),
        (b"1 2\na 0,5 1,5\n", "line 2: .*'0,5'"),
        (b"a 1 2\nb 1 nan\n", "line 2: .*NaN"),
        (b"a 1 2\nb 1 1e99\n", "line 2: .*infinity"),
        (b"a 1 2\ncaf\xe9 1 2\n", "line 2.*--encoding cp1252"),
        (as_binary(WORDS)[:-1], "cut short after word 2 of the 3"),
        (as_binary({"a": [0.1, np.nan, 0.1]}), "word 1: .*NaN"),
        (gzip.compress(as_text(WORDS))[:-9], "cannot unpack"),
        (b"PK\x03\x04 cut short", "cannot unpack"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"use its \.vec file"),
        (b"\x80\x04\x95\0\0\0\0gensim.models", "pickle"),
        (b"1 99999\n", "limit is 16,384"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_the_cause(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "vectors", data)


def test_the_head_of_a_fasttext_file_reads_with_a_warning(tmp_path, caplog):
    assert read(tmp_path / "head", b"2000000 3\n" + as_text(WORDS)) == rounded(WORDS)
    assert "promises 2,000,000 words, but there are 3" in caplog.text


def test_word2vec_words_cut_inside_a_character_are_skipped(tmp_path, caplog):
    data = as_binary(WORDS).replace("é".encode(), "é".encode()[:1])
    assert list(read(tmp_path / "cut", data)) == ["the", "1990"]
    assert "not valid utf-8: 1" in caplog.text


@pytest.mark.parametrize(
    ("name", "encoding", "shape", "word", "first_number"),
    [
        ("glove.6B.50d-relativized.txt", "utf-8", (8453, 50), "of", 0.70853),
        ("glove.6B.50d-head.txt", "cp1252", (2446, 50), ".", 0.15164),
        ("test_glove.txt", "utf-8", (76, 50), "ö", 0.013441),
        ("lee_fasttext.vec", "utf-8", (1762, 10), "to", -0.097853),
        ("crime-and-punishment.vec", "utf-8", (291, 5), "в", 0.093809),
        ("euclidean_vectors.bin", "utf-8", (2747, 10), "the", 0.421453),
    ],
)
def test_published_files(shared_data, name, encoding, shape, word, first_number):
    words = read(shared_data / "vectors" / name, encoding=encoding)
    assert np.shape(list(words.values())) == shape
    assert words[word][0] == pytest.approx(first_number, abs=1e-6)
