import io
import math
import re
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from newtoncg.cli.output import print_json, print_prose, printable
from tests.toy import toy_rows, write_rows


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


def test_redirected_output_is_utf8_whatever_the_code_page(cli, tmp_path, monkeypatch):
    """Python on Windows opens a file or a pipe as this test does."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True) for _ in range(2))
    data = write_rows(tmp_path / "data.csv", toy_rows(20, {"水果": ["pear"], "金属": ["iron"]}))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        patch.setattr(sys, "stderr", err)
        cli("inspect", data)
        cli("inspect", tmp_path / "没有.csv")
    assert "水果" in out.buffer.getvalue().decode()
    assert "没有.csv" in err.buffer.getvalue().decode()


@pytest.mark.parametrize(
    "command", ["inspect", "train", "evaluate", "predict", "compare", "study", "vectors"]
)
def test_help_shows_no_empty_default(cli, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    shown = cli(command, "--help").out
    assert "Usage" in shown
    assert not re.search(r"\[default: (\(\)|\[\]|None|)\]", shown)
