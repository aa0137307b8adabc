"""A training run that owns an output folder, and never loses what is in it."""

import logging
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

from newtoncg.inference.device import pick_device
from newtoncg.storage.checkpoint_file import FILE_NAME
from newtoncg.storage.destination import check_free, check_outside_data, locked
from newtoncg.storage.model_folder import holds_model
from newtoncg.tasks.families.auto import fit
from newtoncg.tasks.families.run import prepare
from newtoncg.tasks.finished import describe_inputs, finished_report
from newtoncg.tasks.saved import save
from newtoncg.tasks.settings import TrainSettings
from newtoncg.tasks.spec import Data
from newtoncg.training import ranks
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.interrupts import interrupt_deferred

logger = logging.getLogger(__name__)


def train_into(
    folder: Path, data: Data, settings: TrainSettings, *, resume: bool, overwrite: bool
) -> dict[str, Any] | None:
    """Train on a file, save the model and return the report. Ranks other than 0 return None."""
    leader = ranks.launched_rank() == 0
    if settings.convex and not leader:
        return None
    if settings.convex and ranks.launched_size() > 1:
        logger.warning("--model %s trains in one process. The others have ended.", settings.model)
    ranks.take_own_gpu(settings.device)
    device = pick_device(settings.device)
    checkpoint, finished = folder / FILE_NAME, None
    with ExitStack() as stack:
        if leader:
            for source in data.sources:
                check_outside_data(folder, source, settings.validation)
            stack.enter_context(locked(folder))
            check_free(folder, resume, overwrite)
            inputs = describe_inputs(data, settings)
            if holds_model(folder) and not (overwrite or checkpoint.exists()):
                finished = finished_report(folder, inputs)
        run = None if finished else prepare(data, settings)
        try:
            with nullcontext() if settings.convex else ranks.joined(device):
                if ranks.anywhere(run is None) or run is None:  # Only the leader sees the folder.
                    return finished
                model, report = fit(run, Checkpoints(folder, resume))
            if not leader:
                return None
            with interrupt_deferred() if settings.auto else nullcontext():  # No checkpoint has it.
                save(model, folder, report, inputs)
        except (KeyboardInterrupt, OSError) as error:
            if checkpoint.exists():
                error.add_note(f"To go on from {checkpoint}, repeat the command with --resume.")
            raise
        checkpoint.unlink(missing_ok=True)
    return report
