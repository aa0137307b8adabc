"""What `make bench` asks of one workload. The same calls train the runs, or replay stored ones."""

from dataclasses import replace
from functools import cached_property

from benchmarks.race.peers import entrants, few_entrants
from benchmarks.race.standings import Course, Standing, by_seed, race, set_course
from benchmarks.race.workloads.catalogue import Workload
from newtoncg.experiments.records import Result, Run, Target
from newtoncg.experiments.search import Evaluate


class Protocol:
    """`about` is what the results file says of the workload."""

    def __init__(self, workload: Workload, about: dict, evaluate: Evaluate) -> None:
        self._evaluate, self._seeds = evaluate, about.get("peer_seeds", about["seeds"])
        self._base = Run(
            optimizer="",
            epochs=about["examples"] / about["rows"],
            batch_size=about["batch_sizes"][0],
            points=about["points"],
            target=about["accuracy"] and Target("accuracy", about["accuracy"]),
        )
        if "rates" in about:
            self.entrants = few_entrants(self._base, about["rates"], about["options"])
        else:
            self.entrants = entrants(
                self._base, about["batch_sizes"], workload.kind == "Plain RNNs"
            )

    @cached_property
    def course(self) -> Course:
        return set_course(self._evaluate, self.entrants["adamw"], self._seeds)

    def standing(self, name: str) -> Standing:
        return race(self._evaluate, self.entrants[name], self.course, self._seeds)

    def untuned(self) -> list[Result]:
        """Train ours for the whole of AdamW's budget, with nothing searched."""
        (run,) = self.entrants["newton-cg"].runs
        return by_seed(self._evaluate, self._evaluate(replace(run, target=None)), self._seeds)
