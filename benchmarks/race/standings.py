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
        persistent: Whether to go on after misses: with every setting if no trial met the target,
            since a lower loss may take longer, and with further seeds if the first did not.
        portable: Whether its runs may come from another machine than the pacemaker's, whose
            seconds then set no limit to its schedules.
        whole: Whether a run of the budget's length goes on after it has met the target.
    """

    runs: Sequence[Run]
    rates: Sequence[float] = ()
    trial: float = 0.5
    longest: float = 2
    slow: bool = False
    persistent: bool = False
    portable: bool = False
    whole: bool = False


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
        longest: Each seed's run of the most steps. A seed that missed needs more than that.
        search: The runs that chose the setting and the first seed's schedule.
        diverged: Whether any run at the chosen setting did.
    """

    target: Target
    finals: list[Result]
    longest: list[Result]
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
    bests, search = _search(evaluate, pacemaker.runs, pacemaker.rates)
    chosen = _quickest(bests, bests[0].run.target)
    target = chosen.run.target or Target(
        "loss", statistics.median(result.best_loss for result in by_seed(evaluate, chosen, seeds))
    )
    return Course(target, _pace(chosen) * chosen.run.epochs, chosen, search)


def by_seed(evaluate: Evaluate, first: Result, seeds: int) -> list[Result]:
    """Repeat a result's run with the other seeds."""
    return [first, *(evaluate(replace(first.run, seed=seed)) for seed in range(1, seeds))]


def race(evaluate: Evaluate, entrant: Entrant, course: Course, seeds: int) -> Standing:
    """Choose the entrant's setting, and find each seed's shortest schedule that is enough."""
    target = course.target
    candidates, search = _tune(evaluate, entrant, course)
    ladders = [_Ladder(evaluate, candidate, entrant, course) for candidate in candidates]
    firsts = [ladder.search(0, ladder.start) for ladder in ladders]
    finals = [_quickest([result for first in firsts for result in first.values()], target)]
    search += [result for first in firsts for result in first.values() if result not in search]
    ladder, tried = next(
        pair for pair in zip(ladders, firsts, strict=True) if finals[0] in pair[1].values()
    )
    rung, results = ladder.start, [list(tried.values())]
    for seed in range(1, seeds if entrant.persistent or finals[0].reached(target) else 1):
        if finals[-1].reached(target):
            rung = next(rung for rung in tried if tried[rung] is finals[-1])
        tried = ladder.search(seed, rung)
        results.append(list(tried.values()))
        finals.append(_quickest(results[-1], target))
    longest = [max(own, key=lambda result: result.steps) for own in results]
    diverged = any(result.diverged for own in results for result in own)
    return Standing(target, finals, longest, search, diverged)


def _tune(
    evaluate: Evaluate, entrant: Entrant, course: Course
) -> tuple[list[Result], list[Result]]:
    """Try settings in short runs. Return the results of those worth racing, and all results."""
    first = entrant.runs[0]
    if first.optimizer == course.chosen.run.optimizer:
        return [course.chosen], list(course.search)
    epochs, probes = first.epochs, []
    if entrant.slow:
        probes.append(evaluate(replace(first, epochs=epochs * _PROBE, points=1)))
        epochs = min(epochs, course.seconds / _pace(probes[0]))
    runs = [
        replace(run, epochs=entrant.trial * epochs, target=course.target) for run in entrant.runs
    ]
    bests, search = _search(evaluate, runs, entrant.rates)
    best = _quickest(bests, course.target)
    undecided = entrant.persistent and not best.reached(course.target)
    return bests if undecided else [best], probes + search


def _search(
    evaluate: Evaluate, runs: Sequence[Run], rates: Sequence[float]
) -> tuple[list[Result], list[Result]]:
    """Return each setting's best result, and all results."""
    search, bests = [], []
    for run in runs:
        results = search_rates(evaluate, run, rates) if rates else [evaluate(run)]
        search += results
        bests.append(best_of(results))
        if rates and (rate := bests[0].run.lr):
            rates = rates_around(rate, 3)
    return bests, search


class _Ladder:
    """One setting under schedules of different lengths."""

    def __init__(
        self, evaluate: Evaluate, chosen: Result, entrant: Entrant, course: Course
    ) -> None:
        self._evaluate, self._run, self._target = evaluate, chosen.run, course.target
        self._budget = entrant.runs[0].epochs
        affordable = _PATIENCE * course.seconds / (_pace(chosen) * self._budget)
        share = 1 if entrant.portable else min(1, affordable)
        self._top = math.floor(2 * math.log2(entrant.longest * share))
        # On the budget's own rung, the pacemaker's runs are those that set the target.
        self._target_at_budget = None if entrant.whole else chosen.run.target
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
        target = self._target_at_budget if rung == 0 else self._target
        epochs = self._budget * 2 ** (rung / 2)
        return self._evaluate(replace(self._run, seed=seed, epochs=epochs, target=target))


def _quickest(results: list[Result], target: Target | None) -> Result:
    """Choose by seconds to the target, or by validation loss if none met it."""
    finishes = [(point, r) for r in results if target and (point := r.reached(target))]
    return min(finishes, key=lambda pair: pair[0].seconds)[1] if finishes else best_of(results)


def _pace(result: Result) -> float:
    """Seconds an epoch. A run that diverged at once is charged as if it had been whole."""
    return result.seconds / (result.curve[-1].epoch if result.curve else result.run.epochs)
