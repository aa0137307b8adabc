"""The scripts in `examples/`."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


@pytest.mark.filterwarnings("ignore::UserWarning:lightning", "ignore:.*pin_memory")
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_the_example_learns(script, capsys, monkeypatch, tmp_path):
    for package in re.findall(r"^(?:from|import) (\w+)", script.read_text("utf-8"), re.M):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    ((before, after),) = re.findall(r"held-out loss: (\S+) -> (\S+)", capsys.readouterr().out)
    assert float(after) < 0.6 * float(before)
    assert not any(tmp_path.iterdir())
