"""`newtoncg predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from newtoncg.cli.flags import DeviceFlag, JsonFlag, ReadFlags, Switch
from newtoncg.cli.output import print_json, printable
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.spec import Reply

_STDIN = Path("-")


def predict(
    folder: Path,
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)] = _STDIN,
    /,
    *,
    out: Path | None = None,
    overwrite: Switch = False,
    device: DeviceFlag = "auto",
    json: JsonFlag = False,
    options: ReadFlags = NO_OPTIONS,
    **given: Any,
) -> None:
    """Label, score, tag, translate or continue new texts with a saved model.

    Every input gets one answer, in order, and a pipe gets each as its line arrives.

    Parameters
    ----------
    folder
        The saved model.
    file
        One text a line, or a table. By default, standard input.
    out
        Write the input with the answers in new columns: .csv, .tsv, .xlsx, .jsonl or .parquet.
    overwrite
        Let --out replace a file other than the input.
    """
    from newtoncg.tasks.prediction import predict_saved

    def show(replies: list[Reply]) -> None:
        for reply in replies:
            if json:  # It can go along with a table.
                print_json(reply.record)
            elif not out:
                print("\t".join(map(printable, reply.fields)))
        sys.stdout.flush()

    predict_saved(folder, file, options, given, show, out=out, overwrite=overwrite, device=device)
