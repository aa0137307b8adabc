import math
import sys
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from newtoncg.cli.output import print_json, print_prose, printable


@given(st.text(st.characters(max_codepoint=0xFF) | st.characters(categories=["Cs", "Zl"])))
def test_nothing_printable_can_drive_a_terminal(text):
    assert not {unicodedata.category(character) for character in printable(text)} & {
        "Cc",
        "Cs",
        "Zl",
    }


def test_ordinary_text_in_any_script_is_left_alone():
    assert printable("café 中文 مرحبا 👩‍💻 [b]") == "café 中文 مرحبا 👩‍💻 [b]"


def test_json_is_strict(capsys):
    print_json({"loss": math.nan, "limits": [-math.inf], "label": "NaN\x9b"})
    assert capsys.readouterr().out == '{"loss": null, "limits": [null], "label": "NaN\\u009b"}\n'


def test_prose_breaks_between_words_on_a_terminal_only(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    text = "the best was adam:2+newton-cg in a/very/long/path/to/a/report"
    print_prose(text)
    assert capsys.readouterr().out == f"{text}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_prose(text)
    lines = ["the best was", "adam:2+newton-cg in", "a/very/long/path/to/a/report"]
    assert capsys.readouterr().out.splitlines() == lines
