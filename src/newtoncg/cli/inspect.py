"""`newtoncg inspect`: how a file is read, before any training."""

from newtoncg.cli.flags import JsonFlag, ReadFlags, TargetFlag
from newtoncg.cli.output import print_report
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks import registry
from newtoncg.tasks.report import Report
from newtoncg.tasks.spec import Data


def inspect(
    data: str,
    /,
    *,
    task: str | None = None,
    target: TargetFlag = None,
    options: ReadFlags = NO_OPTIONS,
    json: JsonFlag = False,
) -> None:
    """Show how a file is read, before any training.

    Parameters
    ----------
    data
        A file of labelled text, a folder with one folder for each class, or `imdb`.
    task
        What the data are for. With translate, or with --target, they are sentence pairs.
    """
    given = Data(data, options, target)
    spec = registry.find(task := registry.choose(task, given))
    record, blocks = spec.inspect(spec.read(given), data)
    print_report(Report({"task": task, **record}, blocks), json)
