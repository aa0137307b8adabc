"""What `make bench` asks of one workload. The same calls train the runs, or replay stored ones."""

from dataclasses import replace
from functools import cached_property

from peers import entrants, few_entrants

from newtoncg.experiments.race import Course, Standing, by_seed, race, set_course
from newtoncg.experiments.records import Result, Run, Target
from newtoncg.experiments.search import Evaluate, best_of, rates_around, search_rates

UNSCHEDULED = ("adamw:constant", "newton-cg:constant", "newton-cg:long", "newton-cg:smoothed")
LABEL_SMOOTHING = {"newton-cg:smoothed": 0.1}


class Protocol:
    """`about` is what the results file says of the workload."""

    def __init__(self, about: dict, evaluate: Evaluate) -> None:
        self._evaluate, self._seeds = evaluate, about["seeds"]
        self._base = Run(
            optimizer="",
            epochs=about["examples"] / about["rows"],
            batch_size=about["batch_sizes"][0],
            points=about["points"],
            target=about["accuracy"] and Target("accuracy", about["accuracy"]),
        )
        self._peer_seeds = about.get("peer_seeds", self._seeds)
        if "rates" in about:
            self.entrants = few_entrants(self._base, about["rates"], about["options"])
        else:
            self.entrants = entrants(self._base, about["batch_sizes"])

    @cached_property
    def course(self) -> Course:
        return set_course(self._evaluate, self.entrants["adamw"], self._peer_seeds)

    def standing(self, name: str) -> Standing:
        return race(self._evaluate, self.entrants[name], self.course, self._seeds_of(name))

    def _seeds_of(self, name: str) -> int:
        return self._seeds if name.startswith("newton-cg") else self._peer_seeds

    def unscheduled(self, name: str) -> list[Result]:
        """Train at a constant rate: for the budget on every seed, or once for ten times as long."""
        run = replace(self._base, optimizer=name, decay=False, target=None)
        if name == "adamw:constant":
            tuned = self.course.chosen.run
            run = replace(run, batch_size=tuned.batch_size, clip=tuned.clip, options=tuned.options)
            first = best_of(search_rates(self._evaluate, run, rates_around(tuned.lr / 3, 3)))
        elif name == "newton-cg:constant":
            first = self._evaluate(run)
        else:
            return [self._evaluate(replace(run, epochs=10 * run.epochs, points=2 * run.points))]
        return by_seed(self._evaluate, first, self._peer_seeds)
