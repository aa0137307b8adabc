"""Measuring optimizers side by side: the cost of a step, its memory, and the finals once more.

They take turns, so that a change in the machine's speed hits all alike.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice

import numpy as np
import torch
from peers import build
from race_track import Track

from newtoncg.experiments.execute import steps_of
from newtoncg.experiments.race import Standing
from newtoncg.experiments.records import Run, rounded

_WARM_UP, _STEPS, _SECONDS = 2, 100, 3.0
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or the profiler announces every start and stop.


def step_costs(track: Track, runs: dict[str, Run]) -> dict[str, float]:
    """Return each optimizer's seconds over AdamW's on the same batches. A slow one stops early."""
    steps = {name: _seconds_by_step(track, run) for name, run in runs.items()}
    seconds = {name: [] for name in runs}
    for _ in range(_STEPS):
        for name, own in seconds.items():
            if name == "adamw" or sum(own) < _SECONDS:
                own += islice(steps[name], 1)
    adamw = seconds["adamw"]
    return {name: rounded(sum(own) / sum(adamw[: len(own)])) for name, own in seconds.items()}


def _seconds_by_step(track: Track, run: Run) -> Iterator[float]:
    return (
        step.seconds for step, _ in islice(steps_of(run, track.task(run), build), _WARM_UP, None)
    )


def peak_megabytes(track: Track, run: Run) -> float:
    """Return the trainable weights plus the most that PyTorch holds at once on the longest rows."""
    task = track.task(run)
    steps = 1 if run.optimizer == "classic" else 3  # It has no state, and is slow to profile.
    task.batches = lambda _: [np.argsort(task.lengths)[-run.batch_size :]]
    weights = [weight for weight in task.model.parameters() if weight.requires_grad]
    with torch.profiler.profile(profile_memory=True) as profile:
        list(steps_of(replace(run, epochs=steps), task, build))
    events = profile.profiler.kineto_results.events()
    changes = [
        event.nbytes()
        for event in sorted(events, key=lambda event: event.start_ns())
        if event.name() == "[memory]" and event.device_type().name.lower() == weights[0].device.type
    ]
    return rounded((sum(weight.nbytes for weight in weights) + max(accumulate(changes))) / 1e6)


def retime(track: Track, standings: dict[str, Standing]) -> dict[str, list[float | None]]:
    """Return each seed's seconds to the target from a new run, and None where it missed before."""
    seconds = {name: [] for name in standings}
    for seed in range(max(len(standing.finals) for standing in standings.values())):
        for name, standing in standings.items():
            for final in standing.finals[seed : seed + 1]:
                point = final.reached(standing.target)
                if point:
                    run = replace(final.run, target=standing.target)
                    track.warm_up(run)
                    steps = islice(steps_of(run, track.task(run), build), point.step)
                    seconds[name].append(rounded(sum(step.seconds for step, _ in steps)))
                else:
                    seconds[name].append(None)
    return seconds
