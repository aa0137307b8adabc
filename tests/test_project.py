"""The README's example, the manual's links and the built wheel."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import torch

from tests.toy import toy_rows, write_rows

ROOT = Path(__file__).parents[1]


def test_the_readme_example_learns():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    torch.manual_seed(0)
    exec(code, names := {})
    assert names["loss"] < 0.05
    assert "embedding" in names["optimizer"].summary()


def test_links_lead_to_files_and_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = [
        (page.parent / (file or page.name), anchor)
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
        for file, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text("utf-8"))
    ]
    assert links
    assert [file for file, _ in links if not file.is_file()] == []
    assert [(file, name) for file, name in links if name and name not in anchors(file)] == []


def test_the_wheel_trains_and_predicts_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    write_rows(tmp_path / "data.csv", toy_rows())
    script = """
import newtoncg.cli.main as cli
cli.main(["train", "data.csv", "--out", "model"])
cli.main(["predict", "model", "--json"])
print(cli.__file__)
"""
    *_, answer, source = subprocess.check_output(
        [sys.executable, "-c", script],
        input="some old zinc\n",
        text=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
    ).splitlines()
    assert Path(source).is_relative_to(tmp_path)
    assert json.loads(answer)["label"] == "metal"
