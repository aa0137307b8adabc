"""How many times sooner `NewtonCG` reaches a peer's best loss, from a workload's stored runs."""

import statistics
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.race.optimizers import TUNED
from benchmarks.race.runs import Result, Run
from benchmarks.race.search import Search
from benchmarks.race.store import Store, Unfinished
from benchmarks.race.workloads.catalogue import Workload


@dataclass(frozen=True, order=True)
class Lead:
    """The peer's time and steps over ours. A miss is 0, and so ranks last."""

    time: float = 0.0
    steps: float = 0.0


def lead(search: Search, peer: str, seed: int, ours: str = "newton-cg") -> Lead:
    """Only against a tuned peer is the length of our run refined beyond halves and doubles."""
    rival = search.best(peer, seed)
    if not rival.curve:
        return Lead(float("inf"), float("inf"))
    if not (own := search.reach(ours, rival.best, seed, refine=peer in TUNED)):
        return Lead()
    (their_steps, theirs, _), (our_steps, seconds, _) = (
        result.reached(rival.best) for result in (rival, own)
    )
    return Lead((theirs / rival.yardstick) / (seconds / own.yardstick), their_steps / our_steps)


class Board:
    """What is finished on one workload. Whatever is not is None."""

    def __init__(self, path: Path, workload: Workload) -> None:
        self.name, self.workload, self.store = path.stem, workload, Store(path)
        self.search = Search(workload, self.store.about["parts"], self.store.result)

    def leads(self, peer: str, ours: str = "newton-cg") -> list[Lead]:
        """One for each finished seed."""
        found = []
        with suppress(Unfinished):
            for seed in range(self.workload.seeds):
                found.append(lead(self.search, peer, seed, ours))
        return found

    def lead(self, peer: str, ours: str = "newton-cg") -> Lead | None:
        """That of the median seed, or the worse of two."""
        return statistics.median_low(leads) if (leads := self.leads(peer, ours)) else None

    def best(self, peer: str) -> Result | None:
        with suppress(Unfinished):
            return self.search.best(peer)

    def whole(self, ours: str) -> Result | None:
        """Our run of the whole budget, for which nothing was searched."""
        with suppress(Unfinished):
            return self.store.result(Run(ours, self.workload.steps))

    @property
    def step_cost(self) -> float | None:
        """The mean step of the whole budget, refreshes included, in AdamW's."""
        ours, theirs = (self._step_times(name) for name in ("newton-cg", "adamw"))
        return statistics.median(ours) / statistics.median(theirs) if ours and theirs else None

    @property
    def memory(self) -> float | None:
        peaks = self.store.megabytes
        return peaks["newton-cg"] / peaks["adamw"] if {"newton-cg", "adamw"} <= set(peaks) else None

    def _step_times(self, optimizer: str) -> list[float]:
        return [
            result.curve[-1][1] / result.curve[-1][0] / result.yardstick
            for result in self.store.results
            if (result.run.optimizer, result.run.steps) == (optimizer, self.workload.steps)
            and result.curve
        ]


def read_boards(folder: Path, workloads: Mapping[str, Workload]) -> list[Board]:
    paths = {folder / f"{name}.jsonl": workload for name, workload in workloads.items()}
    return [Board(path, workload) for path, workload in paths.items() if path.exists()]
