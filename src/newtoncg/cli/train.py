"""`newtoncg train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.cli.output import JsonFlag, print_json, printable
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.task_flags import TargetFlag, settings_for
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data

Switch = Annotated[bool, Parameter(negative=())]


def train(
    data: str,
    /,
    *more: str,
    target: TargetFlag = None,
    out: Path | None = None,
    resume: Switch = False,
    overwrite: Switch = False,
    json: JsonFlag = False,
    settings: TrainSettings,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Train a model and save it.

    Parameters
    ----------
    data
        A file of labelled text, a folder with one folder a class, or `imdb`. To translate, a
        file of sentence pairs, or the sources of --target.
    more
        Further files to train on, each read as DATA is.
    out
        The folder for the model and its checkpoint. By default `runs/DATA-MODEL`. It may not lie
        inside a folder of data.
    resume
        Go on from the checkpoint in --out. With none there, start afresh. If the run has
        finished, report it.
    overwrite
        Replace the finished model or the unfinished run in --out.
    """
    given = Data(data, options, target, more)
    settings = settings_for(settings, given)

    from newtoncg.experiments.report.training_curves import leave_curves
    from newtoncg.tasks.job import train_into

    kind = "tuned" if settings.init_from else settings.model
    folder = out.expanduser() if out else Path("runs", f"{Path(data).absolute().stem}-{kind}")
    report = train_into(folder, given, settings, resume=resume, overwrite=overwrite)
    if report is None:
        return
    leave_curves(folder, data, report)
    if json:
        print_json({"out": str(folder), **report})
        return
    if scores := report.get("cross_validation") or report["validation"]:
        folds = f", in {report['folds']} folds" if "folds" in report else ""
        print(f"Validation on {settings.spec.headline(scores)}{folds}")
    print(f"Trained in {report['train_seconds']:.1f} s and saved to {printable(str(folder))}")
