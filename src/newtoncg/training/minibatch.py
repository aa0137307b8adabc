"""What training a network by `TrainSettings` means, whatever its task."""

import logging
import math
from dataclasses import asdict
from typing import Any

from newtoncg.errors import InputError
from newtoncg.training import ranks
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.loop import Epoch, Task, best_epoch, train_epochs
from newtoncg.training.optimizers import make_optimizer
from newtoncg.training.settings import TrainSettings

logger = logging.getLogger(__name__)

_EXAMPLES_A_RUN = {"classify": 45_000, "translate": 112_000}
_EPOCHS = (2, 40)


def fit_task(
    task: Task, settings: TrainSettings, rows: int, checkpoints: Checkpoints
) -> dict[str, Any]:
    """Train a task of this many rows, and return JSON values that tell how it went."""
    history = train_epochs(
        task,
        make_optimizer(task.model, settings.optimizer, settings.lr),
        epoch_count(settings, rows),
        seed=settings.seed,
        clip=settings.clip,
        checkpoints=checkpoints,
    )
    _check_stability(history, settings)
    best = best_epoch(history)
    if best < len(history):
        logger.info("Keeping epoch %d, which had the lowest validation loss.", best)
    return {
        "cached_fraction": sum(e.cached_steps for e in history) / sum(e.steps for e in history),
        "best_epoch": best,
        "history": [asdict(epoch) for epoch in history if not epoch.diverged],
    }


def epoch_count(settings: TrainSettings, rows: int) -> int:
    """Unless the settings say, give small files more epochs, so that they get enough steps."""
    fewest, most = _EPOCHS
    return settings.epochs or min(max(round(_EXAMPLES_A_RUN[settings.task] / rows), fewest), most)


def batch_count(rows: int, batch_size: int) -> int:
    """Return the steps in an epoch, such that every process gets a row in each."""
    processes = ranks.world_size()
    if min(rows, batch_size) < processes:
        raise InputError(
            f"{processes} processes cannot share batches of {min(rows, batch_size)}. "
            "Start fewer processes, or raise --batch-size."
        )
    return min(math.ceil(rows / batch_size), rows // processes)


def _check_stability(history: list[Epoch], settings: TrainSettings) -> None:
    if skipped := sum(epoch.skipped_steps for epoch in history):
        logger.warning("%d steps met NaN or infinity and were skipped.", skipped)
    if history[-1].diverged:
        message = f"--optimizer {settings.optimizer} diverged in epoch {len(history)}"
        if len(history) == 1:
            raise InputError(f"{message}. Lower --lr.")
        logger.warning("%s, so an earlier one is kept. A lower --lr may do better.", message)
