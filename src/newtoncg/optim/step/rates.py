"""Watching `lr`: a stand-in for a missing scheduler, and a warning of AdamW's rates."""

import warnings
from collections.abc import Sequence
from typing import Any

from newtoncg.optim.step import constants as K

_ADAMW_RATES = 0.02  # Those in use lie below this.


def anneal(groups: Sequence[dict[str, Any]], run: dict[str, Any]) -> float:
    """Take in this step's rates, and return the factor that stands in for a scheduler."""
    for group in groups:
        rate, last = float(group["lr"]), group["last_lr"]
        attached = "initial_lr" in group  # as PyTorch's schedulers note
        run["scheduled"] |= attached or last not in (None, rate)
        group["last_lr"], group["peak_lr"] = rate, max(group["peak_lr"], rate)
        planned = float(group.get("max_lr", group.get("initial_lr", 0)))
        if last is not None and attached and rate <= planned:  # so the schedule keeps within that
            check_rate(max(planned, group["peak_lr"]), run)
        if last is not None and (rate < last if attached else rate <= last):  # past any warm-up
            check_rate(group["peak_lr"], run)
    factor = (1 + run["free_steps"] / K.ANNEALING) ** -0.5
    run["free_steps"] += not run["scheduled"]
    return max(factor, 0.3)


def check_rate(peak: float, run: dict[str, Any]) -> None:
    if 0 < peak < _ADAMW_RATES and not run["warned"]:
        run["warned"] = True
        warnings.warn(
            f"a group's lr peaks at {peak:g}, which looks like a rate for AdamW. NewtonCG sizes "
            "its own steps, and lr is a factor on them, so that group will hardly learn. Drop lr, "
            "or let your schedule peak at 1.",
            stacklevel=3,
        )
