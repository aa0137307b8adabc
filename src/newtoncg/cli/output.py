"""Printing results, such that users' text stays text: no markup and no control sequences."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from newtoncg.tasks.report import Report

# Control characters, line separators, overrides of direction and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?[\d.,]*%?")


def printable(text: str) -> str:
    r"""Return the text on one line, with whatever a terminal would act on spelled as `\x1b`."""
    escaped = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    return escaped.encode(encoding, "backslashreplace").decode(encoding)


def print_prose(text: str, file: TextIO | None = None) -> None:
    """Print a message. A terminal gets it broken between words, and a file on one line."""
    file, text = file or sys.stdout, printable(text)
    if file.isatty():
        width = shutil.get_terminal_size().columns
        text = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)
    print(text, file=file)


def print_json(value: Any) -> None:
    """Print one line of strict JSON, in which NaN and infinity are null."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table after an empty line, with columns of numbers aligned to the right."""
    from rich import box  # Slow to load, and `predict` prints no table.
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        numeric = all(_NUMBER.fullmatch(row[index]) for row in cells)
        table.add_column(
            Text(printable(name)),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            overflow="fold",
        )
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as drawn:
        console.print(table)
    print(f"\n{printable(title)}" if title else "")
    print(re.sub(" +\n", "\n", drawn.get()), end="")


def print_report(report: Report, json: bool) -> None:
    if json:
        print_json(report.record)
        return
    for block in report.blocks:
        if isinstance(block, str):
            print(printable(block))
        elif block.rows:
            print_table(*block)
