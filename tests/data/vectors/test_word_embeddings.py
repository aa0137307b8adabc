import tracemalloc

import numpy as np
import pytest
from tokenizers import Tokenizer

from newtoncg.data.vectors import word_embeddings as vectors
from newtoncg.data.vectors.word_embeddings import load_word_embeddings
from newtoncg.errors import InputError


@pytest.fixture
def numbered(tmp_path):
    """Write a file in which each word's vector is (its place from 1, 0)."""

    def write(*words):
        path = tmp_path / "vectors.txt"
        path.write_bytes("".join(f"{word} {n} 0\n" for n, word in enumerate(words, 1)).encode())
        return path

    return write


def places(tokenizer, table, text):
    """Return the place in the file of each token of the text, or None for an unknown one."""
    ids = Tokenizer.from_str(tokenizer.to_str()).encode(text).ids
    return [None if index == 1 else table[index, 0] for index in ids]


def test_punctuation_is_split_off_and_coverage_counted(numbered, caplog):
    caplog.set_level("INFO")
    tokenizer, table = load_word_embeddings(numbered("good", "!", ","), ["Good, GOOD film!!"])
    assert places(tokenizer, table, "good,film!") == [1, 3, None, 2]
    assert "83.3% of the training tokens, 75.0% of their 4 distinct words" in caplog.text
    assert "83.3%" in caplog.text
    assert "Most missed: film" in caplog.text
    np.testing.assert_array_equal(table[:2], [[0, 0], [2, 0]])  # Padding, and the mean.


def test_a_cased_file_gives_the_spelling_that_the_texts_use(numbered):
    path = numbered("apple", "The", "Apple", "the", "Paris", "Bush", "bush")
    tokenizer, table = load_word_embeddings(
        path, ["Apple sues the Apple of paris", "The apple, the"]
    )
    assert places(tokenizer, table, "APPLE the paris bush") == [3, 4, 5, 6]


def test_other_scripts(numbered):
    path = numbered("café", "हिन्दी", "中", "文", "😀", "мир")
    text = "Cafe\u0301 हिन्दी 中文😀 Мир"
    tokenizer, table = load_word_embeddings(path, [text])
    assert places(tokenizer, table, text) == [1, 2, 3, 4, 5, 6]
    assert tokenizer.token_to_id("[UNK]") not in tokenizer.encode(text).ids


def test_keeps_training_words_and_frequent_ones_only(numbered, monkeypatch):
    monkeypatch.setattr(vectors, "FREQUENT_WORDS", 3)
    path = numbered("often", "[UNK]", "u.s.", "rare", "trained")
    tokenizer, table = load_word_embeddings(path, ["trained"])
    assert places(tokenizer, table, "often rare trained") == [1, None, 5]
    assert len(table) == tokenizer.get_vocab_size() == 4


def test_memory_does_not_follow_the_file(numbered, monkeypatch):
    monkeypatch.setattr(vectors, "FREQUENT_WORDS", 10)

    def peak(words):
        path = numbered(*(f"{'long' * 200}{index}" for index in range(words)), "trained")
        tracemalloc.start()
        load_word_embeddings(path, ["trained"])
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(12_000) < 1.2 * peak(4_000)


def test_vectors_of_another_language_are_refused(numbered):
    with pytest.raises(InputError, match="no word of the training texts"):
        load_word_embeddings(numbered("мир"), ["peace"])


def test_a_wrong_encoding_names_the_flag_of_train(shared_data):
    with pytest.raises(InputError, match=r"line 218.*--embeddings-encoding cp1252"):
        load_word_embeddings(shared_data / "vectors" / "glove.6B.50d-head.txt", ["the"])
