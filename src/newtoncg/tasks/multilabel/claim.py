"""Telling from a file's labels whether a text may have several."""

from newtoncg.data.glimpse import Glimpse
from newtoncg.data.options import ReadOptions
from newtoncg.data.schema.label_sets import hot_positions, listed
from newtoncg.data.schema.labels import label_key
from newtoncg.data.tables.rows import as_text
from newtoncg.errors import InputError


def evidence(glimpse: Glimpse, options: ReadOptions) -> str | None:
    """Name a row that lists several labels. Refuse cells that may be one label or several.

    Cells joined by other marks than `#` are refused by the reader of classes, wherever they stand.
    """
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
    texts: dict[str, str] = {}
    for place, cell in zip(places, cells, strict=True):
        texts.setdefault(as_text(cell), place)
    alone = set(map(label_key, texts))
    parts = {text: [label_key(part) for part in text.split("#")] for text in texts if "#" in text}
    # Paths such as `food#price` and `drinks#price` keep each part in its place.
    free = alone | ({p[0] for p in parts.values()} & {p[-1] for p in parts.values()})
    for text, keys in parts.items():
        if all(keys) and free.intersection(keys):
            raise InputError(
                f"{texts[text]}: {text[:100]!r} may be several labels. If so, add --task "
                "multilabel; if it is one class, add --task classify."
            )
    return None
