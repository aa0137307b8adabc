"""What `make bench` asks of one workload. The same calls train the runs, or replay stored ones."""

from dataclasses import replace
from functools import cached_property

from benchmarks.race.peers import OURS, entrants, few_entrants
from benchmarks.race.standings import Course, Standing, by_seed, race, set_course
from benchmarks.race.workloads.catalogue import Workload
from newtoncg.experiments.records import Result, Run, Target
from newtoncg.experiments.search import Evaluate, best_of, rates_around, search_rates

UNSCHEDULED = ("adamw:constant", "newton-cg:constant")
_COSTLY_SEEDS = 2  # Ours, where the peers have one.


class Protocol:
    """`about` is what the results file says of the workload."""

    def __init__(self, workload: Workload, about: dict, evaluate: Evaluate) -> None:
        self._evaluate, seeds = evaluate, about["seeds"]
        self._seeds = min(seeds, _COSTLY_SEEDS) if workload.costly else seeds
        self._base = Run(
            optimizer="",
            epochs=about["examples"] / about["rows"],
            batch_size=about["batch_sizes"][0],
            points=about["points"],
            target=about["accuracy"] and Target("accuracy", about["accuracy"]),
        )
        self._peer_seeds = about.get("peer_seeds", seeds)
        if "rates" in about:
            self.entrants = few_entrants(self._base, about["rates"], about["options"])
        else:
            self.entrants = entrants(self._base, about["batch_sizes"], workload.kind == "plain RNN")

    @cached_property
    def course(self) -> Course:
        return set_course(self._evaluate, self.entrants["adamw"], self._peer_seeds)

    def standing(self, name: str) -> Standing:
        seeds = self._seeds if name in OURS else self._peer_seeds
        return race(self._evaluate, self.entrants[name], self.course, seeds)

    def untuned(self) -> list[Result]:
        """Train ours for the whole of AdamW's budget, with nothing searched."""
        (run,) = self.entrants["newton-cg"].runs
        return by_seed(self._evaluate, self._evaluate(replace(run, target=None)), self._peer_seeds)

    def unscheduled(self, name: str) -> list[Result]:
        """Train at a constant rate for the budget."""
        run = replace(self._base, optimizer=name, decay=False, target=None)
        if name == "adamw:constant":
            tuned = self.course.chosen.run
            run = replace(run, batch_size=tuned.batch_size, clip=tuned.clip, options=tuned.options)
            first = best_of(search_rates(self._evaluate, run, rates_around(tuned.lr / 3, 3)))
        else:
            first = self._evaluate(replace(run, clip=1.0))
        return by_seed(self._evaluate, first, self._peer_seeds)
