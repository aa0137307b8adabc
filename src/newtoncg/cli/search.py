"""`newtoncg search`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.cli.flags import DeviceFlag, JsonFlag, ReadFlags
from newtoncg.cli.output import print_json, printable
from newtoncg.data.corpora.inputs import read_inputs
from newtoncg.data.options import NO_OPTIONS, ColumnNames
from newtoncg.data.tables.rows import as_text
from newtoncg.errors import InputError
from newtoncg.inference.stream import ready_batches


def search(
    folder: Path,
    queries: Annotated[str, Parameter(allow_leading_hyphen=True, help="Lines, or a table.")] = "-",
    /,
    *,
    top_k: Annotated[int, Parameter(help="The hits for each query.")] = 5,
    word_weight: Annotated[float, Parameter(help="BM25's share of a score.")] = 0.6,
    embeddings: Annotated[str | None, Parameter(help="The index's encoder, if moved.")] = None,
    device: DeviceFlag = "auto",
    json: JsonFlag = False,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Find the texts in an index that best fit each query of a file, or of standard input."""
    if top_k < 1 or not 0 <= word_weight <= 1:
        raise InputError("--top-k must be at least 1, and --word-weight from 0 to 1.")
    if queries != "-" and not os.path.exists(queries):  # noqa: PTH110 - a query may be too long
        raise InputError(
            f"There is no file {queries!r}. Use: echo QUERY | newtoncg search {folder}"
        )

    from newtoncg.tasks.searching import Index

    index = Index(folder.expanduser(), embeddings, device)
    options = replace(options, trained_on=ColumnNames(("question",)))  # As SQuAD and FAQs have it.
    for batch in ready_batches(read_inputs(Path(queries), options).items, 256):
        for hits in index.search([item.text for item in batch], top_k, word_weight):
            for hit in () if json else hits:
                cells = [*map(as_text, hit["columns"].values())]  # They may spell out the text.
                cells = [hit["text"]] * (hit["text"] not in " ".join(cells)) + cells
                print(hit["row"], f"{hit['score']:.3f}", *map(printable, cells), sep="\t")
            print_json({"hits": hits}) if json else print()
        print(end="", flush=True)
