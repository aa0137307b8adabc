"""The standings of a workload, worked out from its files alone."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.race.files import read_timing
from benchmarks.race.peers import OURS
from benchmarks.race.protocol import Protocol
from benchmarks.race.standings import Standing
from benchmarks.race.workloads.catalogue import WORKLOADS, Workload
from newtoncg.experiments.records import Result, Run, Target
from newtoncg.experiments.results import read_results


class Unfinished(Exception):
    """The protocol asked for a run that the file does not hold."""


@dataclass(frozen=True)
class Score:
    """An optimizer's standing, on the clock of the workload's timing.

    Attributes:
        pace: Its timed seconds a step, if it was timed.
        scale: What turns its stored seconds into those of the timing.
    """

    standing: Standing
    pace: float | None = None
    scale: float = 1.0

    def clock(self, steps: int, stored_seconds: float) -> float:
        return steps * self.pace if self.pace else stored_seconds * self.scale

    @property
    def steps(self) -> list[float]:
        """Each seed's steps to the target. Here and in `seconds`, a miss is infinite."""
        return [point.step if point else math.inf for point in self.standing.finishes]

    @property
    def seconds(self) -> list[float]:
        return [self.clock(p.step, p.seconds) if p else math.inf for p in self.standing.finishes]

    @property
    def failures(self) -> list[float]:
        """For each seed that missed, the seconds of its longest run."""
        pairs = zip(self.standing.longest, self.standing.finishes, strict=True)
        return [self.clock(run.steps, run.seconds) for run, finish in pairs if not finish]

    @property
    def search_seconds(self) -> float:
        return self.scale * self.standing.search_seconds

    @property
    def middle(self) -> Result:
        """The run of the median seed, or the worse of two."""
        finals = self.standing.finals
        order = sorted(range(len(finals)), key=lambda i: (self.seconds[i], finals[i].best_loss))
        return finals[order[len(order) // 2]]


class Board:
    """All that is finished on one workload. `untuned` scores the runs of ours of a whole budget."""

    def __init__(self, path: Path, workload: Workload) -> None:
        self.name, self.workload, self.timing = path.stem, workload, read_timing(path)
        self.about, self._results = read_results(path)
        protocol = Protocol(workload, self.about, self._stored)
        self.scores: dict[str, Score] = {}
        self.untuned: Score | None = None
        for name in protocol.entrants:
            with suppress(Unfinished):
                self.scores[name] = self._score(name, protocol.standing(name))
        if ours := self.scores.get("newton-cg"):
            with suppress(Unfinished):
                runs = protocol.untuned()
                diverged = any(result.diverged for result in runs)
                standing = Standing(self.target, runs, runs, [], diverged)
                self.untuned = replace(ours, standing=standing)

    @property
    def target(self) -> Target:
        return self.scores["adamw"].standing.target

    @property
    def step_cost(self) -> float | None:
        return self.timing.optimizers.get("newton-cg", {}).get("step")

    @property
    def memory(self) -> float | None:
        """The peak of ours over AdamW's."""
        timed = self.timing.optimizers
        if "newton-cg" not in timed:
            return None
        return timed["newton-cg"]["megabytes"] / timed["adamw"]["megabytes"]

    def _score(self, name: str, standing: Standing) -> Score:
        """The peers' runs are from AdamW's machine and share its scale. Ours may be from any."""
        pace = self.timing.optimizers.get(name, {}).get("pace")
        if name == "adamw" or name in OURS:
            return Score(standing, pace, pace / _stored_pace(standing) if pace else 1.0)
        return Score(standing, pace, self.scores["adamw"].scale)

    def _stored(self, run: Run) -> Result:
        for result in self._results:
            if result.run == run:
                return result
        raise Unfinished


def _stored_pace(standing: Standing) -> float:
    size = standing.finals[0].run.batch_size
    results = [r for r in (*standing.search, *standing.finals) if r.run.batch_size == size]
    return sum(result.seconds for result in results) / sum(result.steps for result in results)


def read_boards(folder: Path) -> list[Board]:
    """Read the workloads whose target is set."""
    paths = {folder / f"{name}.json": workload for name, workload in WORKLOADS.items()}
    boards = [Board(path, workload) for path, workload in paths.items() if path.exists()]
    return [board for board in boards if "adamw" in board.scores]
