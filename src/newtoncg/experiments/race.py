"""Racing optimizers to a target, each with its own search of settings and schedule length.

Every decision follows from earlier results. So a race that is run again on stored results
trains nothing, and arrives at the same standings.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from newtoncg.experiments.records import Point, Result, Run, Target
from newtoncg.experiments.search import Evaluate, best_of, rates_around, search_rates

# Schedule lengths are the budget times √2 to the power of a rung.
_SHORTEST, _HALF = -12, -2
_PATIENCE = 1.5  # The longest schedule may take this many times the pacemaker's of that length.
_PROBE = 1 / 400  # The share of the budget on which a slow optimizer's pace is measured.


@dataclass(frozen=True)
class Entrant:
    """An optimizer and what it may search.

    Attributes:
        runs: The settings to try, each as long as the budget.
        rates: Rates to try with the first setting. The others start around its best.
        trial: The length of the runs that choose the setting, in budgets.
        longest: The longest schedule, in budgets.
        slow: Whether to cut those trials to the seconds that the pacemaker would need for them.
        persistent: Whether to go on to further seeds after the first has missed the target.
    """

    runs: Sequence[Run]
    rates: Sequence[float] = ()
    trial: float = 0.5
    longest: float = 2
    slow: bool = False
    persistent: bool = False


@dataclass(frozen=True)
class Course:
    """The target, the pacemaker's seconds for one budget, and the search that found them."""

    target: Target
    seconds: float
    chosen: Result
    search: list[Result]


@dataclass(frozen=True)
class Standing:
    """How an optimizer did.

    Attributes:
        finals: Each seed's quickest run to the target or, if it had none, its best.
        search: The runs that chose the setting and the first seed's schedule.
        diverged: Whether any run at the chosen setting did.
    """

    target: Target
    finals: list[Result]
    search: list[Result]
    diverged: bool

    @property
    def finishes(self) -> list[Point | None]:
        return [result.reached(self.target) for result in self.finals]

    @property
    def search_seconds(self) -> float:
        return sum(result.seconds for result in self.search)


def set_course(evaluate: Evaluate, pacemaker: Entrant, seeds: int) -> Course:
    """Tune the pacemaker at the full budget.

    The target is that of its runs or, if they have none, its median best loss over the seeds.
    """
    chosen, search = _search(evaluate, pacemaker.runs, pacemaker.rates)
    target = chosen.run.target or Target(
        "loss", statistics.median(result.best_loss for result in by_seed(evaluate, chosen, seeds))
    )
    return Course(target, _pace(chosen) * chosen.run.epochs, chosen, search)


def by_seed(evaluate: Evaluate, first: Result, seeds: int) -> list[Result]:
    """Repeat a result's run with the other seeds."""
    return [first, *(evaluate(replace(first.run, seed=seed)) for seed in range(1, seeds))]


def race(evaluate: Evaluate, entrant: Entrant, course: Course, seeds: int) -> Standing:
    """Choose the entrant's setting, and find each seed's shortest schedule that is enough."""
    if entrant.runs[0].optimizer == course.chosen.run.optimizer:
        chosen, search = course.chosen, list(course.search)
    else:
        chosen, search = _tune(evaluate, entrant, course)
    ladder = _Ladder(evaluate, chosen, entrant, course)
    rung = ladder.start
    finals, diverged = [], False
    for seed in range(seeds):
        tried = ladder.search(seed, rung)
        diverged |= any(result.diverged for result in tried.values())
        if seed == 0:
            search += [result for result in tried.values() if result not in search]
        finals.append(_quickest(list(tried.values()), course.target))
        if finals[-1].reached(course.target):
            rung = next(rung for rung in tried if tried[rung] is finals[-1])
        elif seed == 0 and not entrant.persistent:
            break
    return Standing(course.target, finals, search, diverged)


def _tune(evaluate: Evaluate, entrant: Entrant, course: Course) -> tuple[Result, list[Result]]:
    """Choose the setting by short trials, which stop at the target."""
    first = entrant.runs[0]
    epochs, probes = first.epochs, []
    if entrant.slow:
        probes.append(evaluate(replace(first, epochs=epochs * _PROBE, points=1)))
        epochs = min(epochs, course.seconds / _pace(probes[0]))
    runs = [
        replace(run, epochs=entrant.trial * epochs, target=course.target) for run in entrant.runs
    ]
    chosen, search = _search(evaluate, runs, entrant.rates)
    return chosen, probes + search


def _search(
    evaluate: Evaluate, runs: Sequence[Run], rates: Sequence[float]
) -> tuple[Result, list[Result]]:
    """Return the best result and all of them."""
    search, bests = [], []
    for run in runs:
        results = search_rates(evaluate, run, rates) if rates else [evaluate(run)]
        search += results
        bests.append(best_of(results))
        if rates and (rate := bests[0].run.lr):
            rates = rates_around(rate, 3)
    return _quickest(bests, runs[0].target), search


class _Ladder:
    """One setting under schedules of different lengths."""

    def __init__(
        self, evaluate: Evaluate, chosen: Result, entrant: Entrant, course: Course
    ) -> None:
        self._evaluate, self._run, self._target = evaluate, chosen.run, course.target
        self._budget = entrant.runs[0].epochs
        affordable = _PATIENCE * course.seconds / (_pace(chosen) * self._budget)
        self._top = math.floor(2 * math.log2(entrant.longest * min(1, affordable)))
        # Where a climb is dear and likely to be in vain, the longest schedule goes first.
        far = course.target.figure == "accuracy" and not chosen.reached(course.target)
        self.start = self._top if entrant.slow or far else min(_HALF, self._top)

    def search(self, seed: int, start: int) -> dict[int, Result]:
        """Climb from this rung until the target is met. If it is met here, or never, descend."""
        tried = {}
        for rung in range(start, self._top + 1):
            tried[rung] = self._result(seed, rung)
            if tried[rung].reached(self._target):
                if rung > start:
                    return tried
                break
        rung = start
        while rung > _SHORTEST and self._may_shorten(tried[rung], tried.get(rung + 1)):
            rung -= 1
            tried[rung] = self._result(seed, rung)
        return tried

    def _may_shorten(self, result: Result, longer: Result | None) -> bool:
        """A schedule that missed may have been too long: it overfits, yet beats a longer one."""
        if result.reached(self._target):
            return True
        if longer is None or longer.reached(self._target):
            return False
        return result.best_loss < longer.best_loss and result.best is not result.curve[-1]

    def _result(self, seed: int, rung: int) -> Result:
        # On the budget's own rung, the pacemaker's runs are those that set the target.
        target = self._run.target if rung == 0 else self._target
        epochs = self._budget * 2 ** (rung / 2)
        return self._evaluate(replace(self._run, seed=seed, epochs=epochs, target=target))


def _quickest(results: list[Result], target: Target | None) -> Result:
    """Choose by seconds to the target, or by validation loss if none met it."""
    finishes = [(point, r) for r in results if target and (point := r.reached(target))]
    return min(finishes, key=lambda pair: pair[0].seconds)[1] if finishes else best_of(results)


def _pace(result: Result) -> float:
    """Seconds an epoch. A run that diverged at once is charged as if it had been whole."""
    return result.seconds / (result.curve[-1].epoch if result.curve else result.run.epochs)
