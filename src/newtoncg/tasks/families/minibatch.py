"""What training a network by `TrainSettings` means, whatever its task."""

import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from newtoncg.data.options import ReadOptions
from newtoncg.errors import InputError
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training import ranks
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.loop import Epoch, Task, best_epoch, train_epochs
from newtoncg.training.optimizers import make_optimizer

logger = logging.getLogger(__name__)

_EPOCHS = (2, 40)
_TUNING_EPOCHS, _TUNING_EXAMPLES = (2, 20), 15_000  # An encoder has less to learn.


@dataclass(frozen=True)
class Tasks:
    """A maker of tasks for the training loop, which all share one split.

    `settings` have the shape of the model in `init_from`, if there is one. `identity` names the
    settings and the data, as a checkpoint's does.
    """

    settings: TrainSettings
    identity: dict[str, Any]
    train_rows: int
    validation_rows: int
    build: Callable[[TrainSettings], Task]

    @property
    def epochs(self) -> int:
        return epoch_count(self.settings, self.train_rows)

    def make(self, **changes: Any) -> Task:
        """Return a task with new weights, under changed settings such as `seed` or `batch_size`."""
        return self.build(replace(self.settings, **changes))


def read_tasks(
    source: str, settings: TrainSettings, options: ReadOptions, target: Path | None = None
) -> Tasks:
    """Read and split the data once, as `train` does, to train many networks on it."""
    return settings.spec.networks(Data(source, options, target), settings)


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
    fewest, most = _TUNING_EPOCHS if settings.tuned else _EPOCHS
    examples = _TUNING_EXAMPLES if settings.tuned else settings.spec.examples_a_run
    return settings.epochs or min(max(round(examples / rows), fewest), most)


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
