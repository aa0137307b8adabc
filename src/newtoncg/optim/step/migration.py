"""Reading the optimizer states of formats 1 to 4."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from newtoncg.optim.step import constants as K
from newtoncg.optim.step import preconditioner, shards
from newtoncg.optim.step.entries import Entry


def migrate(
    run: dict[str, Any], states: Mapping[Tensor, dict[str, Any]], version: int
) -> dict[str, Any]:
    """Convert the states in place, and return the run's."""
    for param, state in states.items() if version == 4 else ():
        if state.get("pretrained") and state["role"] not in ("embedding", "vector"):
            entry = Entry(param, {}, state, param, None, shards.holders(param), rotated=True)
            preconditioner.quarter(entry)
    return run if version > 3 else _to_plain_basis(run, states.values())


def _to_plain_basis(run: dict[str, Any], states: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Bring the states' moments to the plain basis, and return what carries over of the run.

    Their bases had other blocks, so the next step finds new ones.
    """
    states = [state for state in states if "second_moment" in state]
    squares = (shards.whole(s["second_moment"]).sum() / (1 - 0.97 ** s["step"]) for s in states)
    unit = run.get("unit") or float(sum(squares)) ** 0.5 or 1.0  # Formats 1 and 2 scaled nothing.
    planner = run.get("effort", {"solving": bool(run)})  # Format 1 always solved.
    solving = bool(planner["solving"]) and planner.get("recurrent", True)
    for state in states:
        zeros = torch.zeros_like(like := state["second_moment"])
        moments = {"momentum": state.get("momentum", zeros) / unit, "second_moment": like / unit**2}
        for name, moment in moments.items():
            matrix = shards.whole(moment).reshape(moment.shape[0] if moment.ndim else 1, -1)
            power = 1 if name == "momentum" else 2
            matrix = state["left_basis"] ** power @ matrix if "left_basis" in state else matrix
            matrix = matrix @ state["right_basis"].T ** power if "right_basis" in state else matrix
            moments[name] = shards.like(like, matrix.reshape(moment.shape))
        if solving:
            moments["momentum"] = state.get("direction", zeros)
        step = state["step"]
        state.clear()
        state.update(moments, step=step)
    schedule = run.get("schedule", {})
    return {
        "steps": run.get("steps", 0),
        "pretrained": run.get("pretrained"),
        "solving": solving,
        "differentiates": solving,
        "recurrence": planner.get("speedup") or K.LONG if solving else None,
        "scheduled": schedule.get("scheduled", False),
        "free_steps": schedule.get("free_steps", 0),
    }
