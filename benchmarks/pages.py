"""Putting generated tables and a plot into a page of the manual."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def filled(text: str, blocks: Mapping[str, str]) -> str:
    """Replace what stands between each `<!-- name -->` and the next `<!-- end -->`."""
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n{blocks[match[1]]}\n<!-- end -->",
        text,
        flags=re.S,
    )


def write_page(page: Path, blocks: Mapping[str, str]) -> None:
    page.write_text(filled(page.read_text("utf-8"), blocks), "utf-8")


def save_plot(plot: Figure, path: Path) -> None:
    """The same plot gives the same bytes."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": path.stem}):
        plot.savefig(path, metadata={"Date": None})
