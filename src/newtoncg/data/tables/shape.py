"""From a format's raw rows to a table: names above, rows of one width below."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import dropwhile, islice
from statistics import mode

from newtoncg.data.limits import check_columns
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.header import FirstRows
from newtoncg.data.tables.rows import Row, Table, as_text, is_blank, peek

logger = logging.getLogger(__name__)


def shape_table(raw: Table, options: ReadOptions, labels: Collection[str]) -> Table:
    """Find the header of a table that has no names yet, and fit every row to the columns."""
    head, rows = peek(dropwhile(lambda row: is_blank(row[1]), raw.rows))
    if not head:
        return raw
    check_columns(raw.source, min(len(cells) for _, cells in head))  # before the work on them
    texts = [[as_text(cell) for cell in cells] for _, cells in head]
    start, has_header = FirstRows(texts, options, labels).find_start(raw.source)
    if start:
        logger.warning(
            "%s: the table starts at %s %d; what stands above is left out (see --skip-rows).",
            *(raw.source, raw.unit, head[start][0]),
        )
    header = [cell.strip() for cell in texts[start] if has_header]
    body = [row for row in texts[start + has_header :] if not is_blank(row)]
    delimiter = raw.layout.get("delimiter")
    names = _name_columns(header, body, delimiter)
    check_columns(raw.source, len(names))
    data = _fit(islice(rows, start + has_header, None), len(names), delimiter)
    layout = {**raw.layout, "skip_rows": head[start][0] - 1, "header": has_header}
    return replace(raw, names=names, rows=data, layout=layout)


def _name_columns(header: list[str], body: list[list[str]], delimiter: str | None) -> list[str]:
    """Return a name for each column. Unnamed, mostly empty ones at the right only hold spills."""
    if header and _has_row_numbers(header, body):
        header = ["", *header]
    widest = max(map(len, [header, *body]))
    width = widest if delimiter is None else len(header) or _usual_width(body, delimiter)
    names = [*header, *[""] * (width - len(header))]
    used = Counter(i for row in body for i, cell in enumerate(row) if cell.strip())
    while len(names) > 1 and not names[-1]:
        last = len(names) - 1
        beyond_gap = used[last] and not used[last - 1] and not names[last - 1]  # side notes
        if used[last] > len(body) / 4 or beyond_gap:
            break
        names.pop()
    return names


def _has_row_numbers(header: list[str], body: list[list[str]]) -> bool:
    """Whether rows start with a number that has no name above it, as R writes them."""
    longer = all(len(row) == len(header) + 1 and row[-1][:1].strip() for row in body)
    return longer and len({row[0] for row in body if row[0].isdigit()}) == len(body) > 2


def _usual_width(rows: list[list[str]], delimiter: str | None) -> int:
    """Return the number of columns, given that delimiters in unquoted prose add to a row's."""
    widths = Counter(map(len, rows))
    if widths[1] >= len(rows) / 2:
        return 1
    common = [width for width, count in widths.items() if count >= len(rows) / 5]
    if delimiter != "\t":
        common.append(mode(len(_mend_prose(row, "")) for row in rows))
    return min((width for width in common if width > 1), default=min(widths.keys() - {1}))


def _fit(rows: Iterator[Row], width: int, delimiter: str | None) -> Iterator[Row]:
    """Drop empty rows, except where they are the empty texts of a single column."""
    empty: list[Row] = []
    for line, cells in rows:
        # A lone cell in a text file is `""`, which was written on purpose.
        if is_blank(cells) and not (delimiter and width == len(cells) == 1):
            if width == 1:
                empty.append((line, [""]))
            continue
        while len(cells) > width and is_blank(cells[-1:]):
            cells.pop()
        if len(cells) > width and delimiter:
            mended = _mend_prose(cells, delimiter)
            cells = mended if len(mended) == width else cells
        yield from empty
        empty.clear()
        yield line, cells + [""] * (width - len(cells))


def _mend_prose(cells: list[str], delimiter: str) -> list[str]:
    """Undo the splits at delimiters that a space follows, as it does in a sentence."""
    groups = [cells[:1]]
    for cell in cells[1:]:
        if cell.startswith(" "):
            groups[-1].append(cell)
        else:
            groups.append([cell])
    return [delimiter.join(group) for group in groups]
