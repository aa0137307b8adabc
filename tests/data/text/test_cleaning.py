"""Texts that look alike are alike."""

from newtoncg.data.text.cleaning import clean_text


def test_invisible_differences_and_half_emoji_go():
    assert clean_text("\ufeff cafe\u0301\xa0au lait \ud83d\0\n") == "café au lait ?"
