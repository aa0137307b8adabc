"""The report: one HTML file that needs no network and runs no script."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from newtoncg.experiments.folder import PAGE, TABLE
from newtoncg.experiments.report import plots
from newtoncg.experiments.report.curves import write_table
from newtoncg.experiments.report.entries import Section
from newtoncg.storage.files import write_atomically


def write_report(
    folder: Path, title: str, sections: Sequence[Section], introduction: str = ""
) -> None:
    """Write the page, and a table of the curves on it."""
    folder.mkdir(parents=True, exist_ok=True)
    write_table(folder / TABLE, {section.title: section.entries for section in sections})
    write_atomically(folder / PAGE, render(title, sections, introduction).encode(errors="replace"))


def render(title: str, sections: Sequence[Section], introduction: str = "") -> str:
    """Return the page. All text is escaped, and the plots hold none that a user chose."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        title=title, introduction=introduction, sections=sections, plots=plots
    )
