"""`newtoncg train`."""

import math
import time
from pathlib import Path
from typing import Any

from newtoncg.cli.flags import JsonFlag, ReadFlags, Switch, TargetFlag
from newtoncg.cli.output import print_json, print_report, printable
from newtoncg.cli.task_flags import settings_for
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.report import Block, Report, Table
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training.interrupts import time_limit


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
    started, given = time.monotonic(), Data(data, options, target, more)
    named, settings = settings.model or settings.init_from, settings_for(settings, given)

    from newtoncg.experiments.report.training_curves import leave_curves
    from newtoncg.storage.model_folder import holds_model
    from newtoncg.tasks.job import train_into

    kind = "tuned" if settings.init_from else settings.model
    folder = out.expanduser() if out else Path("runs", f"{Path(data).absolute().stem}-{kind}")
    replaced = holds_model(folder)
    with time_limit(started + settings.time - time.monotonic() if settings.auto else math.inf):
        report = train_into(folder, given, settings, resume=resume, overwrite=overwrite)
    if report is None:
        return
    leave_curves(folder, data, report, replaced)
    if json:
        print_json({"out": str(folder), **report})
        return
    if "candidates" in report:
        print_report(Report(report, _candidates(report, settings.spec.score)), json=False)
    if scores := report.get("cross_validation") or report["validation"]:
        folds = f", in {report['folds']} folds" if "folds" in report else ""
        print(f"Validation on {settings.spec.headline(scores)}{folds}")
    print(f"Trained in {report['train_seconds']:.1f} s and saved to {printable(str(folder))}")
    print_report(Report(report, settings.spec.closing(report)), json=False)
    if not named and "auto" in settings.spec.models:
        print("To try stronger models and keep the best, add --model auto --time 300.")


def _candidates(report: dict[str, Any], score: str) -> list[Block]:
    rows = []
    for name, value, loss, *costs, note in map(dict.values, report["candidates"]):
        figures = ["" if each is None else f"{each:.3f}" for each in (value, loss)]
        figures += ["" if note else f"{cost:,.1f}" for cost in costs]
        rows.append([name, *figures, note or "kept" * (name == report["kept"])])
    score = score.replace("_", " ").capitalize().replace("f1", "F1")
    header = "Model", score, "Loss", "Training, s", "Answer, ms", "Size, MB", ""
    return [Table(header, rows, f"Compared on {report['compared_rows']:,} held-out rows"), ""]
