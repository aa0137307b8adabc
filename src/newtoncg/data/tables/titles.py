"""The shape of a table's first rows, as stripped text: what sets titles apart from the rest."""

REACH = 20  # rows in which a header is looked for


def filled(row: list[str]) -> int:
    """Return the number of cells that are not empty."""
    return sum(map(bool, row))


def is_list(rows: list[list[str]]) -> bool:
    """Whether at least half of the rows have a single cell, so that a title looks like data."""
    return 2 * sum(filled(row) > 1 for row in rows) <= sum(map(any, rows))


def is_set_apart(rows: list[list[str]], index: int) -> bool:
    """Whether an empty row or a comment stands right above a row."""
    return index > 0 and (not any(rows[index - 1]) or rows[index - 1][0].startswith("#"))


def may_head_list(rows: list[list[str]], index: int) -> bool:
    """Whether a row stands where a single column has its name: first, or below a short title."""
    return index == 0 or (index < 5 and is_set_apart(rows, index))
