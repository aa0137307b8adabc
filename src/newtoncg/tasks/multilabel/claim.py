"""Telling from a file's labels whether a text may have several."""

from newtoncg.data.glimpse import Glimpse
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.label_sets import hot_positions, listed
from newtoncg.errors import InputError


def evidence(glimpse: Glimpse, options: ReadOptions) -> str | None:
    """Name a row that lists several labels. Joined cells are left to the reader of classes."""
    places, cells = list(glimpse.cells), list(glimpse.cells.values())
    if options.literal_labels:
        cells = [cell if isinstance(cell, list) else None for cell in cells]
    lists = list(map(listed, hot_positions(cells) or cells))
    # One bracketed cell among plain ones may be a name, such as `(a, b)`.
    formal = 2 * sum(items is not None for items in lists) > len(lists)
    for place, cell, items in zip(places, cells, lists, strict=True):
        if items and len(set(items)) > 1 and (formal or isinstance(cell, list)):
            return f"{place} has several labels"
    if glimpse.indicators and [] in lists:
        raise InputError(
            f"{places[lists.index([])]}: no label is marked, and no row has several. If a text may "
            "have none, add --task multilabel; to skip such rows, add --task classify."
        )
    return None
