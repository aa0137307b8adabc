"""Searching a peer's settings, and any optimizer's shortest run to a loss.

Every decision follows from earlier results, so a search of stored runs trains nothing.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from benchmarks.race.optimizers import FIRST, GRID, TUNED, Settings
from benchmarks.race.runs import Result, Run
from benchmarks.race.workloads.catalogue import Workload

Evaluate = Callable[[Run], Result]

_LONGEST = 2  # A run that needs more budgets than this is a miss.
_CLOSE = 1.02  # A shorter run that ends this near the best has its rate checked.
_MARGIN = 1.05  # on a length that is read off between two others


def best_of(results: Iterable[Result]) -> Result:
    """The lowest loss wins, and of equal ones the earlier."""
    return min(results, key=lambda r: (r.best, r.reached(r.best)[0] if r.curve else 0))


def climb(evaluate: Evaluate, run: Run, names: Sequence[str]) -> Result:
    """Move each setting in turn along its grid, until both its neighbours do worse."""
    best = evaluate(run)
    for name in names:
        for direction in (1, -1) if best.curve else (-1, 1):
            start = best
            while neighbour := _neighbour(best.run, name, direction):
                result = evaluate(neighbour)
                if best.curve and best_of([best, result]) is best:
                    break
                best = result
            if best is not start:
                break
    return best


def _neighbour(run: Run, name: str, direction: int) -> Run | None:
    value = float(f"{run.settings[name] * GRID[name] ** direction:.6g}")
    possible = 0.5 / run.steps < value < 1 if name == "warm_up" else value > 1e-9
    return replace(run, settings={**run.settings, name: value}) if possible else None


class Search:
    """One workload's searches. `parts` names the kinds of weights that its model trains."""

    def __init__(self, workload: Workload, parts: Collection[str], evaluate: Evaluate) -> None:
        self._workload, self._evaluate = workload, evaluate
        self.lacking = {"embedding", "head"} - set(parts)

    def searched(self, peer: str) -> list[str]:
        names = self._workload.adamw if peer == "adamw" else self._workload.matrix
        return [name for name in names if name not in self.lacking and peer in TUNED]

    def best(self, peer: str, seed: int = 0) -> Result:
        """The peer's run with the lowest loss. Later seeds repeat the first one's choice."""
        if seed:
            return self._evaluate(replace(self.best(peer).run, seed=seed))
        workload, names = self._workload, self.searched(peer)
        tried = [self._pilot(peer)] if names else []
        run = tried[0].run if tried else Run(peer, workload.steps)
        tried.append(climb(self._evaluate, replace(run, steps=workload.steps), names[:1]))
        steps = workload.steps // 2
        while workload.overfits and steps and best_of(tried).run.steps <= 2 * steps + 1:
            result = self._evaluate(replace(best_of(tried).run, steps=steps))
            if result.best < _CLOSE * best_of(tried).best:
                tried.append(climb(self._evaluate, result.run, names[:1]))
            steps //= 2
        return best_of(tried)

    def _pilot(self, peer: str) -> Result:
        workload, names = self._workload, self.searched(peer)
        settings: Settings = FIRST | dict(workload.start)
        if peer != "adamw":  # These seldom need AdamW's long warm-up, and take longer steps.
            settings = self._pilot("adamw").run.settings
            rise = min(settings["warm_up"], FIRST["warm_up"])
            settings = {**settings, "matrix": 2 * settings["lr"], "warm_up": rise}
        run = Run(peer, round(workload.pilot * workload.steps), 0, settings)
        return climb(self._evaluate, run, names)

    def reach(self, ours: str, target: float, seed: int = 0, refine: bool = True) -> Result | None:
        """The run that is first at the target, of those that a search of lengths tries."""
        budget, tried = self._workload.steps, {}

        def meets(steps: int) -> bool:
            tried[steps] = self._evaluate(Run(ours, steps, seed))
            return tried[steps].best <= target

        def overfitted(steps: int) -> bool:
            """Its best was early, so a shorter run may end lower."""
            curve, longer = tried[steps].curve, tried.get(2 * steps) or tried.get(2 * steps + 1)
            better = not longer or tried[steps].best < longer.best
            return bool(curve) and better and tried[steps].best < curve[-1][2] / _CLOSE

        steps = budget
        while steps and (meets(steps) or overfitted(steps)):
            steps //= 2
        if len(tried) == 1 and self._workload.overfits:
            meets(budget // 2)
        if not any(result.best <= target for result in tried.values()):
            still_falling = best_of(tried.values()).run.steps == budget
            if not (still_falling and meets(_LONGEST * budget)):
                return None
        for _ in range(2 * refine):
            guess = _between(tried, target)
            if not guess or meets(guess):
                break
        there = [result for result in tried.values() if result.best <= target]
        return min(there, key=lambda result: result.reached(target)[0])


def _between(tried: dict[int, Result], target: float) -> int | None:
    """Where the loss would cross the target, between a run too short and one long enough."""
    long = min(steps for steps, result in tried.items() if result.best <= target)
    if not (short := max((steps for steps in tried if steps < long), default=0)):
        return None
    above, below = tried[short].best - target, target - tried[long].best
    share = above / (above + below) if math.isfinite(above) else 0.5
    guess = math.ceil(_MARGIN * short * (long / short) ** share)
    return guess if _MARGIN * guess < tried[long].reached(target)[0] else None
