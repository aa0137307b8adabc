"""`newtoncg train`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from newtoncg.cli.output import JsonFlag, print_json, print_report, printable
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.task_flags import TargetFlag, settings_for
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.report import Report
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

    Most files need no flags: `newtoncg train reviews.csv --out model`

    Parameters
    ----------
    data
        A file, a folder with one folder a class, or `imdb`.
    more
        Further files to train on.
    out
        The model's folder. By default `runs/DATA-MODEL`.
    resume
        Go on from the checkpoint in --out, if there is one.
    overwrite
        Replace the model or the unfinished run in --out.
    """
    given = Data(data, options, target, more)
    settings = settings_for(settings, given)

    from newtoncg.experiments.report.training_curves import leave_curves
    from newtoncg.storage.model_folder import holds_model
    from newtoncg.tasks.job import train_into

    kind = "tuned" if settings.init_from else settings.model
    folder = out.expanduser() if out else Path("runs", f"{Path(data).absolute().stem}-{kind}")
    replaced = holds_model(folder)
    report = train_into(folder, given, settings, resume=resume, overwrite=overwrite)
    if report is None:
        return
    leave_curves(folder, data, report, replaced)
    if json:
        print_json({"out": str(folder), **report})
        return
    if scores := report.get("cross_validation") or report["validation"]:
        folds = f", in {report['folds']} folds" if "folds" in report else ""
        print(f"Validation on {settings.spec.headline(scores)}{folds}")
    print(f"Trained in {report['train_seconds']:.1f} s and saved to {printable(str(folder))}")
    print_report(Report(report, settings.spec.closing(report)), json=False)
