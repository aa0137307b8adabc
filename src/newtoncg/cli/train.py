"""`newtoncg train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.cli.output import JsonFlag, print_json, printable
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.task_flags import TargetFlag
from newtoncg.data.options import NO_OPTIONS
from newtoncg.training.settings import TrainSettings

_DEFAULTS = TrainSettings()

Switch = Annotated[bool, Parameter(negative=())]
TrainFlags = Annotated[TrainSettings, Parameter(name="*", group="Training", negative=())]


def train(
    data: str,
    /,
    *,
    target: TargetFlag = None,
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
        A file of labelled text, a folder with one folder a class, or `imdb`. To translate, a
        file of sentence pairs, or the sources of --target.
    out
        The folder for the model and its checkpoint. By default `runs/DATA-MODEL`.
    resume
        Go on from the checkpoint in --out. With none there, start afresh.
    overwrite
        Replace the finished model or the unfinished run in --out.
    """
    from newtoncg.experiments.report.training_curves import leave_curves
    from newtoncg.training.job import train_into

    kind = "tuned" if settings.init_from else settings.model
    folder = out.expanduser() if out else Path("runs", f"{Path(data).absolute().stem}-{kind}")
    report = train_into(
        folder, data, settings, options, target=target, resume=resume, overwrite=overwrite
    )
    if report is None:
        return
    leave_curves(folder, data, report)
    if json:
        print_json({"out": str(folder), **report})
        return
    if scores := report["validation"]:
        figure = "BLEU {bleu:.2f}," if "bleu" in scores else "accuracy {accuracy:.1%}, calibrated"
        print(("Validation on {rows:,} rows: " + figure + " loss {loss:.4f}").format(**scores))
    print(f"Trained in {report['train_seconds']:.1f} s and saved to {printable(str(folder))}")
