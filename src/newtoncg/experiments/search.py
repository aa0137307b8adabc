"""Searching for an optimizer's best rate."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from newtoncg.experiments.records import Result, Run

Evaluate = Callable[[Run], Result]  # Such as `Experiment.result`.


def rates_around(rate: float, count: int = 5) -> list[float]:
    """Return `count` rates from the grid 1e-3, 3e-3, 1e-2, …, with this one in the middle."""
    first = _index(rate) - count // 2
    return [_rate(index) for index in range(first, first + count)]


def best_of(results: Iterable[Result]) -> Result:
    """Choose the run that met its target in the fewest steps, or else by validation loss.

    A run that diverged wins only if all did.
    """

    def rank(result: Result) -> tuple[bool, float, float]:
        point = result.run.target and result.reached(result.run.target)
        return result.diverged, point.step if point else math.inf, result.best_loss

    return min(results, key=rank)


def search_rates(
    evaluate: Evaluate, run: Run, rates: Iterable[float], widen: int = 4
) -> list[Result]:
    """Try the run at each rate, and at up to `widen` more while the best is at an edge.

    Return the results in order of rate. If all diverge, the search goes down.
    """
    results = {rate: evaluate(replace(run, lr=rate)) for rate in sorted(rates)}
    for _ in range(widen):
        best, lowest, highest = best_of(results.values()), min(results), max(results)
        if best.diverged or best is results[lowest]:
            rate = _rate(_index(lowest) - 1)
        elif best is results[highest]:
            rate = _rate(_index(highest) + 1)
        else:
            break
        results[rate] = evaluate(replace(run, lr=rate))
    return [results[rate] for rate in sorted(results)]


def _index(rate: float) -> int:
    return round(2 * math.log10(rate))


def _rate(index: int) -> float:
    return float(f"{10 ** (index / 2):.0e}")
