"""`newtoncg predict`."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from newtoncg.cli.output import JsonFlag, print_json
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.task_flags import BeamFlag, refuse_flags
from newtoncg.data.options import NO_OPTIONS
from newtoncg.errors import InputError

if TYPE_CHECKING:
    from newtoncg.cli.replies import Reply
    from newtoncg.data.corpora.inputs import Input, Inputs

log = logging.getLogger(__name__)

_BATCH = 512
_STDIN = Path("-")

Results = Iterator[tuple["Input", "Reply"]]


def predict(
    folder: Path,
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)] = _STDIN,
    /,
    *,
    top_k: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    min_probability: float = 0.0,
    explain: Annotated[bool, Parameter(negative=())] = False,
    beam: BeamFlag = None,
    out: Path | None = None,
    overwrite: Annotated[bool, Parameter(negative=())] = False,
    device: str = "auto",
    json: JsonFlag = False,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Label or translate new texts with a saved model.

    Every input gets one answer, in order, and a pipe gets each as its line arrives.

    Parameters
    ----------
    folder
        The saved model.
    file
        One text a line, or a table. By default, standard input.
    top_k
        How many of the likeliest labels to give.
    min_probability
        Give no label when the likeliest has a lower probability than this.
    explain
        Show the n-grams behind each answer of an ngram model.
    out
        Write the input with the answers in new columns: .csv, .tsv, .xlsx, .jsonl or .parquet.
    overwrite
        Let --out replace a file other than the input.
    device
        cpu, cuda or cuda:N. auto takes CUDA when there is one.
    """
    if not 0 <= min_probability <= 1:
        raise InputError(f"--min-probability must be from 0 to 1, not {min_probability:g}.")
    if " " in file.name and not os.path.exists(file):  # noqa: PTH110 - a text may be too long
        raise InputError(
            f"There is no file {file}. To give a text itself, pipe it in: "
            'echo "TEXT" | newtoncg predict FOLDER'
        )
    if out and out.exists():
        _check_replaceable(out, file, overwrite)

    from newtoncg.cli.replies import Labels, Translations
    from newtoncg.data.corpora.inputs import read_inputs
    from newtoncg.inference.answers import Answerer
    from newtoncg.inference.saved import load
    from newtoncg.inference.stream import full_batches, ready_batches
    from newtoncg.inference.translator import BEAM, Translator

    model, labels = load(folder, device=device), []
    answer: Labels | Translations
    if isinstance(model, Translator):
        refuse_flags(
            folder, "translator", top_k=top_k > 1, min_probability=min_probability, explain=explain
        )
        answer = Translations(model, beam or BEAM)
    else:
        refuse_flags(folder, "classifier", beam=beam)
        answer = Labels(Answerer(model, top_k, min_probability, explain), explain)
        labels = model.labels
    if file == _STDIN and sys.stdin.isatty():
        log.info("Type one text a line. Ctrl-D ends.")
    options = replace(options, trained_on=model.columns, translating=isinstance(model, Translator))
    inputs = read_inputs(file, options, known_labels=labels)
    batched = full_batches if file != _STDIN and file.is_file() else ready_batches
    results = _echoed(_answered(batched(inputs.items, _BATCH), answer), json)
    if out:
        _write_table(out, inputs, answer.columns(), results)
        return
    for _, reply in results:
        if not json:
            print(reply.line)


def _write_table(out: Path, inputs: "Inputs", added: list[str], results: Results) -> None:
    from newtoncg.data.tables.export import table_writer
    from newtoncg.inference.files import replacing

    write = table_writer(out, inputs.layout)
    rows = ([*item.cells, *reply.cells] for item, reply in results)
    with replacing(out) as partial, partial.open("wb") as table:
        write(table, [*inputs.columns, *_set_apart(added, inputs.columns)], rows)
    log.info("Wrote %s", out)


def _check_replaceable(out: Path, file: Path, overwrite: bool) -> None:
    """The input is never replaced: its other sheets, formulas and titles are not written back."""
    source = Path("/dev/stdin") if file == _STDIN else file
    if source.exists() and out.samefile(source):
        raise InputError(
            f"--out {out} is the input, and all but its table would be lost. Choose another name."
        )
    if not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite.")


def _answered(
    batches: Iterable[list["Input"]], answer: Callable[[list[str]], list["Reply"]]
) -> Results:
    """Pair inputs with answers, and flush what was printed of them before waiting for more."""
    for batch in batches:
        yield from zip(batch, answer([item.text for item in batch]), strict=True)
        sys.stdout.flush()


def _echoed(results: Results, json: bool) -> Results:
    """Print JSON in passing, since it can go along with a table."""
    for item, reply in results:
        if json:
            print_json(reply.record)
        yield item, reply


def _set_apart(names: list[str], taken: list[str]) -> list[str]:
    """Prefix all names or none, because a number at the end would read as a rank."""
    folded = {name.casefold() for name in taken}
    while not folded.isdisjoint(names):
        names = [f"new_{name}" for name in names]
    return names
