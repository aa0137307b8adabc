"""Which runs a comparison is made of: each contender's rate search, then its seeds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from newtoncg.errors import InputError
from newtoncg.experiments.contenders import Link
from newtoncg.experiments.records import Result, Run, Stage, best_of
from newtoncg.experiments.report.entries import Entry

Evaluate = Callable[[Run], Result]  # Such as `Experiment.result`.

_POINTS_A_RUN = 20  # The fewest that make a curve.
_POINTS_AN_EPOCH = 10  # The most that leave most of the time to training.
_WIDEN = 4  # The most rates that a search adds.


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A comparison. Given `rates` take the place of the search around an optimizer's default."""

    contenders: Mapping[str, Sequence[Link]]
    rates: Sequence[float]
    seeds: Sequence[int]
    epochs: int
    batch_size: int
    clip: float | None

    def __post_init__(self) -> None:
        for name, links in self.contenders.items():
            if (taken := _taken(links)) >= self.epochs:
                raise InputError(
                    f"--optimizer {name} leaves its last optimizer none of the {self.epochs} "
                    f"epochs. Switch sooner, or give --epochs above {taken:g}."
                )

    def carry_out(self, evaluate: Evaluate) -> list[Entry]:
        """Go seed by seed, because preparing a task for another seed takes time."""
        tuned = {name: self._tune(links, evaluate) for name, links in self.contenders.items()}
        runs: dict[str, list[Result]] = {name: [] for name in tuned}
        for seed in self.seeds:
            for name, (run, _) in tuned.items():
                runs[name].append(evaluate(replace(run, seed=seed)))
        return [Entry(name, runs[name], search) for name, (_, search) in tuned.items()]

    def unfinished(self, finished: Callable[[Run], Result | None]) -> list[Run]:
        """Rehearse the plan to list the runs that are left, but for those that widen a search."""
        left: list[Run] = []

        def pretend(run: Run) -> Result:
            if not (result := finished(run)) and run not in left:
                left.append(run)
            return result or Result(run=run, steps=0, seconds=0, curve=[])

        self.carry_out(pretend)
        return left

    def may_widen(self, runs: Sequence[Run]) -> bool:
        """Whether any of these runs belongs to a search that may try further rates."""
        searched = {x.optimizer for links in self.contenders.values() for x in links if x.searched}
        tuning = {run.optimizer for run in runs if run.seed == self.seeds[0] and not run.before}
        return bool(searched & tuning) and not self.rates

    def _tune(self, links: Sequence[Link], evaluate: Evaluate) -> tuple[Run, list[Result]]:
        """Give each link the rate that suits it alone, which spares a chain a search of its own."""
        searches = {link.optimizer: self._search(link, evaluate) for link in links if link.searched}
        best = {name: best_of(search).run.lr for name, search in searches.items()}
        tuned = [replace(x, lr=best[x.optimizer]) if x.searched else x for x in links]
        tried = [result for search in searches.values() if len(search) > 1 for result in search]
        return self._run(tuned), tried

    def _search(self, link: Link, evaluate: Evaluate) -> list[Result]:
        assert link.lr is not None
        run, rates = self._run([replace(link, epochs=None)]), self.rates or rates_around(link.lr)
        return search_rates(evaluate, run, rates, widen=0 if self.rates else _WIDEN)

    def _run(self, links: Sequence[Link]) -> Run:
        *before, last = (self._stage(x, x.epochs or self.epochs - _taken(links)) for x in links)
        return Run(
            **vars(last),
            before=tuple(before),
            batch_size=self.batch_size,
            seed=self.seeds[0],
            # A class whose file was edited is another optimizer, and must run again.
            problem={link.optimizer: link.code for link in links if link.code},
        )

    def _stage(self, link: Link, epochs: float) -> Stage:
        points_an_epoch = min(math.ceil(_POINTS_A_RUN / self.epochs), _POINTS_AN_EPOCH)
        return Stage(
            optimizer=link.optimizer,
            lr=link.lr,
            epochs=epochs,
            points=max(1, round(epochs * points_an_epoch)),
            clip=self.clip if link.stepping.first_order else None,
            create_graph=link.stepping.create_graph,
        )


def _taken(links: Sequence[Link]) -> float:
    """Count the epochs before the last link of a chain."""
    return sum(link.epochs or 0 for link in links)


def rates_around(rate: float) -> list[float]:
    """Return five rates from the grid 1e-3, 3e-3, 1e-2, …, with this one in the middle."""
    return [_rate(_index(rate) + offset) for offset in range(-2, 3)]


def search_rates(evaluate: Evaluate, run: Run, rates: Iterable[float], widen: int) -> list[Result]:
    """Try the run at each rate, and at up to `widen` more while the best is at an edge.

    Return the results in order of rate. If all diverge, the search goes down.
    """
    results = {rate: evaluate(replace(run, lr=rate)) for rate in sorted(rates)}
    rehearsed = not all(result.steps for result in results.values())
    for _ in range(0 if rehearsed else widen):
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
