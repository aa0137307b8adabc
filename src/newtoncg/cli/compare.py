"""`newtoncg compare`."""

from pathlib import Path
from typing import Annotated, get_args

from cyclopts import Parameter

from newtoncg.cli.flags import AfreshFlag, JsonFlag, ReadFlags, ResumeFlag, TargetFlag
from newtoncg.cli.output import print_json, print_prose, print_table, printable
from newtoncg.cli.task_flags import settings_for
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.settings import OptimizerName, TrainSettings
from newtoncg.tasks.spec import Data


def compare(
    data: str,
    /,
    *,
    out: Path | None = None,
    optimizer: Annotated[tuple[str, ...], Parameter(show_default=False)] = ("newton-cg", "adam"),
    lr: Annotated[tuple[float, ...], Parameter(show_default=False)] = (),
    seeds: int = 1,
    target: TargetFlag = None,
    resume: ResumeFlag = False,
    overwrite: AfreshFlag = False,
    json: JsonFlag = False,
    settings: TrainSettings,
    options: ReadFlags = NO_OPTIONS,
) -> None:
    """Run optimizers side by side on your data, and write a report.

    Parameters
    ----------
    data
        What `train` takes: a file, a folder with one folder a class, or `imdb`.
    out
        The folder for results.json, the curves and report.html. By default `runs/DATA-compare`.
    optimizer
        newton-cg, classic, adam, rmsprop, adagrad, sgd, or an import path such as
        `torch.optim.AdamW`. `adam@0.001` fixes a rate, and `adam:2+newton-cg` is two epochs of
        Adam, then Newton-CG. Repeat the flag for each. By default newton-cg and adam.
    lr
        A rate for the first-order optimizers, in place of their search. Repeat it to try several.
    seeds
        How many seeds to run, counting up from --seed; at most 100.
    """
    given = Data(data, options, target)
    settings = settings_for(settings, given, compared=True)

    from newtoncg.experiments.compare import compare_into
    from newtoncg.experiments.folder import PAGE
    from newtoncg.experiments.report.entries import ranked

    folder = out.expanduser() if out else Path("runs", f"{Path(data).absolute().stem}-compare")
    section = compare_into(folder, given, settings, optimizer, lr, seeds, overwrite and not resume)
    answer, entries = section.summary.answer, ranked(section.entries)
    if json:
        summaries = [entry.summary() for entry in entries]
        print_json({"out": str(folder), "answer": answer, "optimizers": summaries})
        return
    print_table(*section.summary.table())
    print()
    print_prose(answer)
    run = entries[0].runs[0].run  # `train` takes no chain and no imported class.
    if run.optimizer in get_args(OptimizerName) and not (run.before or entries[0].diverged):
        model = "" if settings.init_from else f"--model {settings.model} "
        flags = f"{model}--optimizer {run.optimizer} --lr {run.lr:g}"
        print_prose(f"To keep a model, give train the same data and settings, with {flags}.")
    print(f"Report: {printable(str(folder / PAGE))}")
