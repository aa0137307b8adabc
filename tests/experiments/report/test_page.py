import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from newtoncg.experiments.report.answer import summarize
from newtoncg.experiments.report.entries import Section
from newtoncg.experiments.report.page import write_report
from tests.experiments.made import tuned, untuned

MARKUP = '<img src="picture.png">'
ENTRIES = [untuned(0.3, 0.31, name=MARKUP + "a_long_import_path" * 5), tuned(0.4, 0.42)]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# The report runs no script, so a page around it does the measuring, in a frame for each width.
FRAMES = """
<iframe src="report.html" width="1280"></iframe><iframe src="report.html" width="360"></iframe>
<script>
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, ({document}) => {
  const page = document.documentElement;
  const plots = [...document.querySelectorAll("svg")].map(svg => svg.getBoundingClientRect());
  return {
    overflow: page.scrollWidth - page.clientWidth,
    columns: new Set(plots.map(plot => plot.left)).size,
    smallest: Math.min(...plots.map(plot => plot.height)),
    images: document.images.length,
    answer: encodeURIComponent(document.querySelector("p").innerText),
  };
}));
</script>
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(folder, MARKUP, [Section(MARKUP, ENTRIES, summarize(ENTRIES), {MARKUP: MARKUP})])
    return (folder / "report.html").read_text("utf-8")


def test_the_page_has_every_plot_that_shows_something(page):
    curves = [
        f"{part} {figure} by {along}"
        for part in ("Validation", "Training")
        for figure in ("loss", "accuracy")
        for along in ("epoch", "second")
    ]
    rates = [f"{which} validation loss by learning rate" for which in ("Final", "Best")]
    inner = ["CG iterations a step", "Damping", "Step size"]
    assert re.findall("<figcaption>(.*)</figcaption>", page) == [*curves, *rates, *inner]
    assert page.count("<svg") == 13
    assert re.search(r"not drawn:\s+“Fallbacks to the gradient”\.", page)


def test_the_page_refers_to_nothing_outside_itself(page):
    assert not re.search(r"<script|<link|<img|@import", page)
    assert set(re.findall(r'(?:href="|src="|url\()(.)', page)) == {"#"}


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_a_browser_fits_the_page_to_a_desktop_and_a_phone(page, tmp_path):
    (tmp_path / "report.html").write_text(page, "utf-8")
    (tmp_path / "frames.html").write_text(FRAMES, "utf-8")
    command = [
        *(CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *(f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files"),
        *("--dump-dom", (tmp_path / "frames.html").as_uri()),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    desktop, phone = json.loads(re.search("<body>(.*)</body>", shown)[1])
    assert (desktop["columns"], phone["columns"]) == (2, 1)
    for view in desktop, phone:
        assert (view["overflow"], view["images"]) == (0, 0)
        assert view["smallest"] > 180
        assert unquote(view["answer"]) == summarize(ENTRIES).answer
