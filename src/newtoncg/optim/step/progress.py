"""The state of a `NewtonCG` run that belongs to no one parameter."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from torch import Tensor

from newtoncg.optim.step.constants import CONSTANTS
from newtoncg.optim.step.planner import Planner
from newtoncg.optim.step.schedule import Schedule
from newtoncg.optim.step.size import Sensitivity

_PLANNER_KEY = "effort"  # the planner's name in every stored format


@dataclass
class Progress:
    """
    Attributes:
        steps: The steps taken.
        usual_norm: The running mean of the gradient's length, kept on the device.
        unit: The length that such a gradient has in the moments.
        longest_side: Of the matrices' sides that get a basis. None until it is chosen.
        work: The multiplications in the first probes' forward passes, by which that is done.
        eigenvalue: The running mean of trace(M⁻¹G) / examples, which sets a solve's damping.
        pretrained: Whether the model began with trained weights. None until a probe has seen them.
        head_share: What the head's gradient counts for in the gradient's length. In a regression
            it grows with the targets' scale, and the body's with the square of that.
    """

    steps: int = 0
    usual_norm: Tensor | None = None
    unit: float = 1.0
    longest_side: int | None = None
    work: list[float] = field(default_factory=list)
    eigenvalue: float | None = None
    pretrained: bool | None = None
    head_share: float = 1.0
    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    planner: Planner = field(default_factory=Planner)
    schedule: Schedule = field(default_factory=Schedule)

    def to_plain(self) -> dict[str, Any]:
        return {_PLANNER_KEY if k == "planner" else k: v for k, v in asdict(self).items()}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> "Progress":
        values = {"planner" if k == _PLANNER_KEY else k: v for k, v in values.items()}
        parts = {"sensitivity": Sensitivity, "planner": Planner, "schedule": Schedule}
        return cls(**values | {k: kind(**values[k]) for k, kind in parts.items() if k in values})

    @classmethod
    def from_released(cls, values: dict[str, Any], states: Sequence[dict[str, Any]]) -> "Progress":
        """Read formats 1 and 2, whose moments are those of gradients at their own length.

        Their step sizes came from other measures, so the next step measures afresh.
        """
        squares = (
            float(state["second_moment"].sum()) / (1 - CONSTANTS.moment_decay ** state["step"])
            for state in states
            if "second_moment" in state
        )
        planner = values.get(_PLANNER_KEY, {"solving": bool(values)})  # format 1 always solved
        return cls(
            steps=values.get("steps", 0),
            unit=sum(squares) ** 0.5 or 1.0,
            eigenvalue=values.get("averages", {}).get("mean_eigenvalue"),
            planner=Planner(
                solving=planner["solving"],
                since=planner.get("since", 0),
                speedup=planner.get("speedup"),
                recurrent=bool(planner["solving"]),
            ),
        )
