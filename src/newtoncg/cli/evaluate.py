"""`newtoncg evaluate`."""

from pathlib import Path
from typing import Any

from newtoncg.cli.output import JsonFlag, print_report
from newtoncg.cli.read_flags import ReadFlags
from newtoncg.cli.task_flags import TargetFlag
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.spec import Data


def evaluate(
    folder: Path,
    data: str,
    /,
    *,
    target: TargetFlag = None,
    device: str = "auto",
    json: JsonFlag = False,
    options: ReadFlags = NO_OPTIONS,
    **given: Any,
) -> None:
    """Score a saved model on data of the kind that it was trained on.

    Parameters
    ----------
    folder
        The saved model.
    data
        A file or folder of labelled text, or `imdb`. For a translator, pairs or sources.
    device
        cpu, mps, cuda or cuda:N. auto takes CUDA when there is one.
    """
    from newtoncg.tasks.evaluation import evaluate_saved

    print_report(evaluate_saved(folder, Data(data, options, target), device, given), json)
