"""One timing of a workload: each optimizer's seconds a step, and the memory of ours and AdamW.

The optimizers take turns, so that a change in the machine's speed hits all alike.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain, count, islice

import numpy as np
import torch

from benchmarks.race.files import Timing
from benchmarks.race.peers import OURS, build
from benchmarks.race.standings import Standing
from benchmarks.race.track import Batched, Track
from newtoncg.experiments.execute import steps_of
from newtoncg.experiments.records import Run, rounded
from newtoncg.training.loop import denormals_flushed, steps_an_epoch

TIMED = ("adamw", "soap", "muon", *OURS)
_WARM_UP = 2
_SAMPLE, _COSTLY_SAMPLE = 100, 30  # A peer's steps, in tens: SOAP refreshes its bases every 10.
_TURN = 5  # A peer's steps in a row, since the first of a turn finds the caches cold.
_MISS = 300  # The most steps of a run of ours that never reached the target.
_PROFILED = 12  # Steps enough for the first solves and refreshes of the bases.
_EQUAL = "adamw:equal"  # AdamW at the batch size of ours.
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or the profiler announces every start and stop.


@dataclass(frozen=True)
class _Lap:
    """The first `steps` of a run."""

    run: Run
    steps: int


@denormals_flushed()
def measure(track: Track, standings: dict[str, Standing]) -> Timing:
    """Time the winning runs of ours whole, and a sample of each peer's steps between them."""
    laps = {name: _winning(standing) for name, standing in standings.items()}
    ours, adamw = laps["newton-cg"], laps["adamw"]
    equal = replace(adamw.run, batch_size=ours.run.batch_size)
    if equal != adamw.run:
        laps[_EQUAL] = replace(adamw, run=equal)

    size = _COSTLY_SAMPLE if track.workload.costly else _SAMPLE
    streams = {
        name: (_whole(track, lap), lap.steps)
        if name in OURS
        else (_sample(track, lap.run, size, ours), size)
        for name, lap in laps.items()
    }
    paces = _in_turns(streams, size // _TURN)

    figures = {name: {"pace": rounded(paces[name])} for name in standings}
    figures["newton-cg"]["step"] = rounded(paces["newton-cg"] / paces.get(_EQUAL, paces["adamw"]))
    for name, run in (("adamw", equal), ("newton-cg", ours.run)):
        figures[name]["megabytes"] = peak_megabytes(track, run)
    return Timing(track.machine, figures)


def _winning(standing: Standing) -> _Lap:
    """The first seed's way to the target or, if it missed, that of the next that did not."""
    for final, finish in zip(standing.finals, standing.finishes, strict=True):
        if finish:
            return _Lap(final.run, finish.step)
    return _Lap(standing.longest[0].run, max(1, min(standing.longest[0].steps, _MISS)))


def _in_turns(streams: dict[str, tuple[Iterator[float], int]], turns: int) -> dict[str, float]:
    """Spread each stream's steps evenly over the turns, and return its mean seconds a step."""
    seconds = dict.fromkeys(streams, 0.0)
    for turn in range(turns):
        for name, (stream, steps) in streams.items():
            seconds[name] += sum(
                islice(stream, steps * (turn + 1) // turns - steps * turn // turns)
            )
    return {name: seconds[name] / steps for name, (_, steps) in streams.items()}


def _whole(track: Track, lap: _Lap) -> Iterator[float]:
    track.warm_up(lap.run)
    return (step.seconds for step, _ in steps_of(lap.run, track.task(lap.run), build))


def _sample(track: Track, run: Run, size: int, ours: _Lap) -> Iterator[float]:
    """Step on batches that stand for those of ours or, at another batch size, for an epoch's."""
    task = track.task(run)
    length = steps_an_epoch(task)
    epochs = (task.batches(np.random.default_rng([ours.run.seed, n])) for n in count(1))
    steps = ours.steps if run.batch_size == ours.run.batch_size else length
    chosen = representative(list(islice(chain.from_iterable(epochs), steps)), task.lengths, size)
    return islice(_seconds_on(chosen[:_WARM_UP] + chosen, task, run), _WARM_UP, None)


def representative(batches: list[np.ndarray], lengths: np.ndarray, size: int) -> list[np.ndarray]:
    """Return `size` batches at even quantiles of their padded tokens, in a fixed random order."""
    ranked = sorted(batches, key=lambda rows: len(rows) * lengths[rows].max())
    order = np.random.default_rng(0).permutation(size)
    return [ranked[int((number + 0.5) * len(ranked) / size)] for number in order]


def _seconds_on(batches: list[np.ndarray], task: Batched, run: Run) -> Iterator[float]:
    """Take a step on each of these batches, at the rates with which the run began."""
    epochs = max(1, run.steps(steps_an_epoch(task)) / len(batches))
    task.batches = lambda _: batches
    steps = steps_of(replace(run, epochs=epochs), task, build)
    return (step.seconds for step, _ in islice(steps, len(batches)))


def peak_megabytes(track: Track, run: Run) -> float:
    """Return the trainable weights plus the most that PyTorch holds at once on the longest rows.

    On a costly workload, the steps between the third and the last take the shortest rows.
    """
    task = track.task(run)
    order = np.argsort(task.lengths)
    batches = [order[-run.batch_size :]] * _PROFILED
    if track.workload.costly:
        batches[3:-1] = [order[: run.batch_size]] * (_PROFILED - 4)
    weights = [weight for weight in task.model.parameters() if weight.requires_grad]
    with torch.profiler.profile(profile_memory=True) as profile:
        list(_seconds_on(batches, task, run))
    events = profile.profiler.kineto_results.events()
    changes = [
        event.nbytes()
        for event in sorted(events, key=lambda event: event.start_ns())
        if event.name() == "[memory]" and event.device_type().name.lower() == weights[0].device.type
    ]
    return rounded((sum(weight.nbytes for weight in weights) + max(accumulate(changes))) / 1e6)
