"""`newtoncg predict`."""

import logging
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from newtoncg.cli.output import JsonFlag, print_json, printable
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.data.options import NO_OPTIONS
from newtoncg.errors import InputError

if TYPE_CHECKING:
    from newtoncg.data.inputs import Input
    from newtoncg.inference.answers import Answer, Answerer

log = logging.getLogger(__name__)

_BATCH = 512
_STDIN = Path("-")

Results = Iterator[tuple["Input", "Answer"]]


def predict(
    folder: Path,
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)] = _STDIN,
    /,
    *,
    top_k: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    min_probability: float = 0.0,
    explain: Annotated[bool, Parameter(negative=())] = False,
    out: Path | None = None,
    overwrite: Annotated[bool, Parameter(negative=())] = False,
    device: str = "auto",
    json: JsonFlag = False,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Label new texts with a saved model.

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
    if out and out.exists():
        _check_replaceable(out, file, overwrite)

    from newtoncg.data.export import table_writer
    from newtoncg.data.inputs import read_inputs
    from newtoncg.inference.answers import Answerer
    from newtoncg.inference.files import replacing
    from newtoncg.inference.saved import load
    from newtoncg.inference.stream import full_batches, ready_batches

    answerer = Answerer(load(folder, device=device), top_k, min_probability, explain)
    if file == _STDIN and sys.stdin.isatty():
        log.info("Type one text a line. Ctrl-D ends.")
    options = replace(options, trained_on=answerer.classifier.columns)
    inputs = read_inputs(file, options, known_labels=answerer.classifier.labels)
    batched = full_batches if file != _STDIN and file.is_file() else ready_batches
    results = _answered(batched(inputs.items, _BATCH), answerer)

    if out:
        write = table_writer(out, inputs.layout)
        rows = ([*item.cells, *_as_cells(answer)] for item, answer in _echoed(results, json))
        added = _set_apart(_new_columns(answerer.top_k, explain), inputs.columns)
        with replacing(out) as partial, partial.open("wb") as table:
            write(table, [*inputs.columns, *added], rows)
        log.info("Wrote %s", out)
        return
    for _, answer in _echoed(results, json):
        if not json:
            print(_as_line(answer))


def _check_replaceable(out: Path, file: Path, overwrite: bool) -> None:
    """The input is never replaced: its other sheets, formulas and titles are not written back."""
    source = Path("/dev/stdin") if file == _STDIN else file
    if source.exists() and out.samefile(source):
        raise InputError(
            f"--out {out} is the input, and all but its table would be lost. Choose another name."
        )
    if not overwrite:
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite.")


def _answered(batches: Iterable[list["Input"]], answerer: "Answerer") -> Results:
    """Pair inputs with answers, and flush what was printed of them before waiting for more."""
    for batch in batches:
        yield from zip(batch, answerer([item.text for item in batch]), strict=True)
        sys.stdout.flush()


def _echoed(results: Results, json: bool) -> Results:
    """Print JSON in passing, since it can go along with a table."""
    for item, answer in results:
        if json:
            print_json(_as_object(answer))
        yield item, answer


def _as_object(answer: "Answer") -> dict[str, Any]:
    result: dict[str, Any] = {"label": answer.label, "probability": answer.ranking[0][1]}
    if len(answer.ranking) > 1:
        result["top"] = [{"label": label, "probability": p} for label, p in answer.ranking]
    if answer.ngrams is not None:
        result["ngrams"] = [{"ngram": ngram, "weight": weight} for ngram, weight in answer.ngrams]
    return result


def _new_columns(top_k: int, explain: bool) -> list[str]:
    suffixes = ["", *(f"_{rank}" for rank in range(2, top_k + 1))]
    columns = [name + suffix for suffix in suffixes for name in ("prediction", "probability")]
    return [*columns, "ngrams"] if explain else columns


def _set_apart(names: list[str], taken: list[str]) -> list[str]:
    """Prefix all names or none, because a number at the end would read as a rank."""
    folded = {name.casefold() for name in taken}
    while not folded.isdisjoint(names):
        names = [f"new_{name}" for name in names]
    return names


def _as_cells(answer: "Answer") -> list[object]:
    cells: list[object] = [cell for label, p in answer.ranking for cell in (label, round(p, 4))]
    cells[0] = answer.label or ""
    if answer.ngrams is not None:
        cells.append(", ".join(f'"{ngram}" {weight:+.2f}' for ngram, weight in answer.ngrams))
    return cells


def _as_line(answer: "Answer") -> str:
    label, *rest = _as_cells(answer)
    return "\t".join(
        f"{cell:.4f}" if isinstance(cell, float) else printable(str(cell))
        for cell in [label or "(unsure)", *rest]
    )
