"""Answering a stream of texts with a saved model of any task."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from newtoncg.data.corpora.inputs import Inputs
from newtoncg.data.options import ReadOptions
from newtoncg.data.tables.export import table_writer
from newtoncg.errors import InputError
from newtoncg.inference.cuts import cuts_summed
from newtoncg.inference.stream import full_batches, ready_batches
from newtoncg.storage.files import replacing
from newtoncg.tasks import registry
from newtoncg.tasks.evaluation import as_trained
from newtoncg.tasks.options import settle
from newtoncg.tasks.saved import load
from newtoncg.tasks.spec import Reply, Responder

logger = logging.getLogger(__name__)

_BATCH = 512
_STDIN = Path("-")

Show = Callable[[list[Reply]], None]


@cuts_summed()
def predict_saved(
    folder: Path,
    file: Path,
    options: ReadOptions,
    given: Mapping[str, Any],
    show: Show,
    *,
    out: Path | None,
    overwrite: bool,
    device: str,
) -> None:
    """Hand each batch's replies to `show` before waiting for more, and write the table `out`.

    `given` holds the values of the tasks' own flags that the user set.
    """
    if " " in file.name and not os.path.exists(file):  # noqa: PTH110 - a text may be too long
        raise InputError(
            f"There is no file {file}. To give a text itself, pipe it in: "
            'echo "TEXT" | newtoncg predict FOLDER'
        )
    if options.labels:
        raise InputError("predict takes no --labels. To score the answers, use evaluate.")
    if out and out.exists():
        _check_replaceable(out, file, overwrite)
    model = load(folder, device=device)
    spec = registry.find(model.task)
    owner = f"{folder}, which is a {spec.model_noun}"
    options = as_trained(options, model, folder, file)
    responder = spec.responder(model, settle(spec.predict_options, given, owner))
    if file == _STDIN and sys.stdin.isatty():
        logger.info("Type one text a line. Ctrl-D ends.")
    inputs = spec.read_inputs(model, file, options)
    rows = _answered(inputs, responder, show, whole=file != _STDIN and file.is_file())
    if out:
        write = table_writer(out, inputs.layout)
        with replacing(out) as partial, partial.open("wb") as table:
            write(table, [*inputs.columns, *_set_apart(responder.columns, inputs.columns)], rows)
        logger.info("Wrote %s", out)
    else:
        for _ in rows:
            pass


def _answered(inputs: Inputs, responder: Responder, show: Show, whole: bool) -> Iterator[list[Any]]:
    """Yield each input's cells and then its answer's. `whole` says that all the input is there."""
    for batch in (full_batches if whole else ready_batches)(inputs.items, _BATCH):
        replies = responder.answer([item.text for item in batch])
        show(replies)
        yield from ([*item.cells, *reply.cells] for item, reply in zip(batch, replies, strict=True))


def _check_replaceable(out: Path, file: Path, overwrite: bool) -> None:
    """The input is never replaced: its other sheets, formulas and titles are not written back."""
    source = Path("/dev/stdin") if file == _STDIN else file
    if source.exists() and out.samefile(source):
        raise InputError(
            f"--out {out} is the input, and all but its table would be lost. Choose another name."
        )
    if not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite.")


def _set_apart(names: list[str], taken: list[str]) -> list[str]:
    """Prefix all names or none, because a number at the end would read as a rank."""
    folded = {name.casefold() for name in taken}
    while not folded.isdisjoint(names):
        names = [f"new_{name}" for name in names]
    return names
