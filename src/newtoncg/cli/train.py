"""`newtoncg train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.cli.output import JsonFlag, print_json, printable
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.data.options import NO_OPTIONS
from newtoncg.training.settings import TrainSettings

_DEFAULTS = TrainSettings()

Switch = Annotated[bool, Parameter(negative=())]
TrainFlags = Annotated[TrainSettings, Parameter(name="*", group="Training", negative=())]


def train(
    data: str,
    /,
    *,
    out: Path | None = None,
    resume: Switch = False,
    overwrite: Switch = False,
    json: JsonFlag = False,
    settings: TrainFlags = _DEFAULTS,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Train a model and save it.

    Parameters
    ----------
    data
        A file of labelled text, a folder with one folder a class, or `imdb`.
    out
        The folder for the model and its checkpoint. By default `runs/DATA-MODEL`.
    resume
        Go on from the checkpoint in --out. With none there, start afresh.
    overwrite
        Replace the finished model or the unfinished run in --out.
    """
    from newtoncg.training.job import train_into

    kind = "tuned" if settings.init_from else settings.model
    folder = out.expanduser() if out else Path("runs", f"{Path(data).absolute().stem}-{kind}")
    report = train_into(folder, data, settings, options, resume=resume, overwrite=overwrite)
    if report is None:
        return
    if json:
        print_json({"out": str(folder), **report})
        return
    if scores := report["validation"]:
        print(
            "Validation on {rows:,} rows: accuracy {accuracy:.1%}, loss {loss:.4f}".format(**scores)
        )
    print(f"Trained in {report['train_seconds']:.1f} s and saved to {printable(str(folder))}")
