"""A problem with all that fitting it takes, whichever of the shared models is chosen."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from newtoncg.tasks.families import NETWORK_FITTER, TEXT_MODELS
from newtoncg.tasks.families.fine_tuning import Start
from newtoncg.tasks.settings import TrainSettings
from newtoncg.training.checkpoint import Checkpoints
from newtoncg.training.problem import Fitted, Problem


@dataclass(frozen=True)
class Posed:
    """A problem, the settings as `start` shapes them, and what a resumed run must share."""

    problem: Problem
    settings: TrainSettings
    start: Start | None = None
    identity: dict[str, Any] = field(default_factory=dict)

    def fit(self, checkpoints: Checkpoints) -> Fitted:
        """Fit the model that the settings name, going on from the checkpoint if there is one."""
        checkpoints.identity |= self.identity
        fitter = NETWORK_FITTER if self.settings.tuned else TEXT_MODELS[self.settings.model].fitter
        return resolve_name(fitter)(self, checkpoints)
