"""The curves that a plain `train` leaves beside its model."""

import logging
from pathlib import Path
from typing import Any

from newtoncg.experiments.records import Result, Run, curve_of
from newtoncg.experiments.report.entries import Entry
from newtoncg.training.loop import Epoch

logger = logging.getLogger(__name__)

_HEADER = b"experiment,optimizer,lr,seed,chosen,diverged,step,epoch,seconds,"


def leave_curves(folder: Path, data: str, report: dict[str, Any], replaced: bool) -> None:
    """Write a neural model's curves. A linear model has none, so those of an earlier one go.

    Files of these names are the user's, unless a model was `replaced` and its table is there.
    """
    table, picture = folder / "training-curves.csv", folder / "training-curves.svg"
    ours = replaced and table.is_file() and _HEADER in table.read_bytes()[: len(_HEADER) + 3]
    if (table.exists() or picture.exists()) and not ours:
        if "history" in report:
            taken = table if table.exists() else picture
            logger.warning("%s is not from train, so it stays and no curves are written.", taken)
        return
    if "history" not in report:
        table.unlink(missing_ok=True)
        picture.unlink(missing_ok=True)
        return
    from newtoncg.experiments.report import curves  # Matplotlib is slow to import.

    history = [Epoch(**epoch) for epoch in report["history"]]
    curve = curve_of(history, history[0].steps)
    settings = {key: report["settings"][key] for key in ("optimizer", "lr", "batch_size", "seed")}
    run = Run(epochs=len(history), **settings)
    result = Result(run=run, steps=curve[-1].step, seconds=curve[-1].seconds, curve=curve)
    entries = [Entry(run.optimizer, [result])]
    curves.write_table(table, {data: entries})
    curves.write_picture(picture, entries, "epoch")
