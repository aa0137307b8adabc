import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.data.ngrams.cutting import cut, normalize


def spelled(texts, unit, longest):
    """Return (text's number, n-gram, key) for every n-gram."""
    joined = "".join(texts)
    return [
        (row, joined[start:stop], key)
        for spans in cut(texts, unit, longest)
        for row, start, stop, key in zip(
            spans.rows, spans.starts, spans.stops, spans.keys, strict=True
        )
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't\tSTOP, 42nd!", ["don", "'", "t", "stop", ",", "42nd", "!"]),
        ("Cafe\u0301 \uff21\uff22", ["caf\u00e9", "ab"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("我爱NLP课", ["我", "爱", "nlp", "课"]),
        ("❤\ufe0flove🙂🙂", ["❤\ufe0f", "love", "🙂", "🙂"]),
        ("می\u200cروم", ["می\u200cروم"]),
        ("\u0301a \ud800", ["a", "\ud800"]),
        (" \n", []),
    ],
)
def test_words_in_any_script(text, words):
    assert [word for _, word, _ in spelled([normalize(text)], "word", 1)] == words


def test_no_ngram_spans_two_texts():
    found = spelled([" a b ", "", " c "], "word", 2)
    assert [each[:2] for each in found] == [(0, "a"), (0, "b"), (2, "c"), (0, "a b")]


@given(st.lists(st.text("ab\0 \u0301é我🙂", max_size=12).map(normalize), max_size=6))
def test_keys_are_equal_exactly_when_the_ngrams_are(texts):
    for unit, longest in [("word", 1), ("character", 5)]:
        pairs = {(ngram, key) for _, ngram, key in spelled(texts, unit, longest)}
        assert len(pairs) == len(dict(pairs)) == len({key for _, key in pairs})


def test_word_order_and_boundaries_change_the_key():
    keys = [spelled([text], "word", 2)[-1][2] for text in (" a bc ", " ab c ", " bc a ", " abc ")]
    assert len(set(keys)) == 4
