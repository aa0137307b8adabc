"""The standings of a workload, worked out from its files alone."""

import math
import statistics
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from peers import TITLES
from race_files import read_timing
from race_protocol import UNSCHEDULED, Protocol

from newtoncg.experiments.race import Standing
from newtoncg.experiments.records import Result, Run
from newtoncg.experiments.results import read_results


class Unfinished(Exception):
    """The protocol asked for a run that the file does not hold."""


@dataclass(frozen=True)
class Score:
    """An optimizer's standing and timing. A seed that missed the target counts as infinite."""

    standing: Standing
    timing: dict

    @property
    def steps(self) -> list[float]:
        return [point.step if point else math.inf for point in self.standing.finishes]

    @property
    def seconds(self) -> list[float]:
        first_timing = [point and point.seconds for point in self.standing.finishes]
        return [seconds or math.inf for seconds in self.timing.get("seconds", first_timing)]

    @property
    def reached(self) -> bool:
        return math.isfinite(statistics.median(self.seconds))

    @property
    def at_least(self) -> float:
        """The median seconds to the target or, without one, those of a run that missed it."""
        return statistics.median(self.seconds) if self.reached else self.middle.seconds

    @property
    def middle(self) -> Result:
        """The run of the median seed."""
        finals = self.standing.finals
        order = sorted(range(len(finals)), key=lambda i: (self.seconds[i], finals[i].best_loss))
        return finals[order[len(order) // 2]]


class Board:
    """All that is finished on one workload."""

    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self.about, self._results = read_results(path)
        protocol, timing = Protocol(self.about, self._stored), read_timing(path)
        self.scores: dict[str, Score] = {}
        self.unscheduled: dict[str, list[Result]] = {}
        for name in TITLES:
            with suppress(Unfinished):
                self.scores[name] = Score(protocol.standing(name), timing.get(name, {}))
        for name in UNSCHEDULED:
            with suppress(Unfinished):
                self.unscheduled[name] = protocol.unscheduled(name)

    def _stored(self, run: Run) -> Result:
        for result in self._results:
            if result.run == run:
                return result
        raise Unfinished


def read_boards(folder: Path) -> list[Board]:
    """Read the workloads whose target is set."""
    paths = [path for path in sorted(folder.glob("*.json")) if path.suffixes == [".json"]]
    return [board for board in map(Board, paths) if "adamw" in board.scores]
