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
    """Write the page, and a table of the curves on it.

    All text is escaped, and the plots hold none that a user chose.
    """
    write_table(folder / TABLE, {section.title: section.entries for section in sections})
    template = jinja2.Template(
        Path(__file__).with_suffix(".html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = template.render(title=title, introduction=introduction, sections=sections, plots=plots)
    write_atomically(folder / PAGE, page.encode(errors="replace"))
