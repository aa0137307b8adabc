"""`newtoncg evaluate`."""

from pathlib import Path
from typing import Any

from newtoncg.cli.flags import DeviceFlag, JsonFlag, ReadFlags, TargetFlag
from newtoncg.cli.output import print_report
from newtoncg.data.options import NO_OPTIONS
from newtoncg.tasks.spec import Data


def evaluate(
    folder: Path,
    data: str,
    /,
    *,
    target: TargetFlag = None,
    device: DeviceFlag = "auto",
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
    """
    from newtoncg.tasks.evaluation import evaluate_saved

    print_report(evaluate_saved(folder, Data(data, options, target), device, given), json)
