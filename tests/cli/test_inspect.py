"""The `inspect` command."""

import subprocess
import sys

import pytest

CONTENT = "id;text;label\n1;a fine film;pos\n2;a fine film;neg\n3;;neg\n4;[red]\x1b[2J;Pos\n"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text(CONTENT)
    return tmp_path / "data.csv"


def test_json_counts_rows_labels_repeats_and_skips(cli, data):
    summary = cli("inspect", data, "--json").json
    assert (summary["rows"], summary["skipped"]) == (3, 1)
    assert summary["labels"] == {"pos": 2, "neg": 1}
    assert (summary["repeats"], summary["conflicts"]) == (1, 1)
    assert summary["words"] == {"min": 1, "median": 3, "p95": 3, "max": 3}
    assert summary["skipped_rows"] == [{"line": 4, "reason": "no text"}]
    assert summary["layout"]["delimiter"] == ";"


def test_the_report_shows_guesses_and_keeps_text_as_text(cli, data):
    run = cli("inspect", data)
    for part in ["3 rows, 2 labels, 1 skipped", "3 'label'", "'Pos' as 'pos'", r"[red]\x1b[2J"]:
        assert part in run.out
    assert "line 4: no text" in run.err


def test_flags_reach_the_reader(cli, data):
    flags = ["--no-header", "--label-column", "1", "--text-column", "3", "--text-column", "2"]
    first = cli("inspect", data, *flags, "--json").json["first_rows"][0]
    assert first == {"line": 1, "label": "id", "text": "label text"}


def test_a_missing_file_is_bad_input(cli, tmp_path):
    run = cli("inspect", tmp_path / "absent.csv")
    assert run.status == 2
    assert "absent.csv: No such file" in run.err


def test_torch_is_not_loaded(data):
    code = "import sys; from newtoncg.cli.main import main; main(); print('torch' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, "inspect", data], text=True)
    assert output.endswith("False\n")
