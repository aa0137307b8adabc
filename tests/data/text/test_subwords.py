import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.text import subwords
from newtoncg.data.text.cleaning import clean_text

TEXTS = ["Ein Hund läuft, und „bellt“!", "A dog runs [END] and barks.", "狗在跑。", "कुत्ता दौड़ता है"]


@pytest.fixture(scope="module")
def tokenizer():
    return subwords.train_subwords(TEXTS * 2, 400)


def round_trip(tokenizer, texts):
    rows = subwords.encode(tokenizer, texts, 1000)
    assert all(list(ids).index(subwords.END) == len(ids) - 1 for ids in rows)
    return subwords.decode(tokenizer, [ids[:-1].tolist() for ids in rows])


def test_case_spacing_and_markers_come_back(tokenizer):
    texts = [*TEXTS, "two  spaces\tand a tab", "▁ Ġ ## @@ 🙂", "مرحبا", "[END]"]
    assert round_trip(tokenizer, texts) == texts


@given(st.text(st.characters(exclude_characters="\ufffd")).map(clean_text).filter(bool))
def test_any_text_comes_back(tokenizer, text):
    assert round_trip(tokenizer, [text]) == [text]


def test_a_word_with_combining_marks_can_be_one_token(tokenizer):
    assert len(subwords.encode(tokenizer, ["दौड़ता"], 100)[0]) == 2


def test_bytes_that_make_no_character_are_left_out(tokenizer):
    (ids,) = subwords.encode(tokenizer, ["dog🙂"], 100)
    assert subwords.decode(tokenizer, [ids[:-2].tolist()]) == ["dog"]


def test_another_process_learns_the_same_vocabulary():
    script = f"""
from newtoncg.data.text.subwords import train_subwords
print(ascii(train_subwords({TEXTS!a} * 2, 300).to_str()))"""
    learned = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert learned.strip() == ascii(subwords.train_subwords(TEXTS * 2, 300).to_str())
