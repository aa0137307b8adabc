"""Training what a workload's file still lacks."""

import platform
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.race import runs
from benchmarks.race.optimizers import OURS, parts
from benchmarks.race.runs import Result, Run
from benchmarks.race.search import Search
from benchmarks.race.standings import lead
from benchmarks.race.store import Store, Unfinished
from benchmarks.race.workloads.catalogue import Workload
from newtoncg.errors import InputError


class Track:
    def __init__(self, workload: Workload, path: Path, device: str, software: str) -> None:
        self._workload, self._device, self._warm = workload, device, set()
        about = {key: getattr(workload, key) for key in ("description", "steps", "batch")}
        if not path.exists():
            found = {"parts": sorted(parts(workload.task().model))}
            Store.create(path, about | found | {"machine": f"{_processor(device)}; {software}"})
        self.store = Store(path)
        if not about.items() <= self.store.about.items():
            raise InputError(f"{path} holds runs of another workload. Choose another --out.")

    def race(self, peers: Sequence[str], seeds: int, ours: bool) -> None:
        """Search the peers and, with `ours`, our runs to their losses."""
        search = Search(self._workload, self.store.about["parts"], self._result)
        for seed in range(min(seeds, self._workload.seeds)):
            for peer in peers:
                search.best(peer, seed)
                if ours:
                    lead(search, peer, seed)
                if ours and self._workload.closure and peer == "adamw":
                    lead(search, peer, seed, "no-closure")
        if ours and "adamw" in peers:
            for run in search.best("adamw").run, Run("newton-cg", self._workload.steps):
                if run.optimizer not in self.store.megabytes:
                    peak = runs.peak_megabytes(self._workload, run, self._device)
                    self.store.add_peak(run.optimizer, peak)

    def forget_ours(self) -> None:
        self.store = self.store.without(OURS)

    def _result(self, run: Run) -> Result:
        with suppress(Unfinished):
            return self.store.result(run)
        if run.optimizer not in self._warm:  # Keep imports and new kernels out of a timed run.
            self._warm.add(run.optimizer)
            runs.train(replace(self._workload, points=1), replace(run, steps=2), self._device)
        self.store.add(result := runs.train(self._workload, run, self._device))
        settings = "".join(f", {name} {value:g}" for name, value in run.settings.items())
        name = f"{self.store.path.stem}: {run.optimizer}, seed {run.seed}, {run.steps} steps"
        print(f"{name}{settings}: {result.best:.4f}", file=sys.stderr)
        return result


def _processor(device: str) -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    return torch.cpu.get_capabilities().get("cpu_name", platform.processor())
