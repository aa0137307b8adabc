"""A workload made ready to train on, with its file of results."""

import math
import platform
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.race.peers import OURS, build, family
from benchmarks.race.protocol import Protocol
from benchmarks.race.workloads.catalogue import Workload
from newtoncg.data.text.batches import shuffled_batches
from newtoncg.errors import InputError
from newtoncg.experiments.execute import steps_of
from newtoncg.experiments.records import Result, Run
from newtoncg.experiments.results import Experiment, read_results


@dataclass(frozen=True)
class Form:
    """The size of a benchmark. `share` is of each workload's budget.

    Without `costly`, the costly workloads run only when they are named.
    """

    share: float
    seeds: int
    batch_sizes: int
    points: int
    events: tuple[str, ...]
    costly: bool = True


class Batched:
    """A workload's task with a batch size, as the training loop takes it."""

    def __init__(self, task, batch_size: int, device: str) -> None:
        self.model, self.loss, self.validate = task.model.to(device), task.loss, task.validate
        self.lengths = task.lengths
        self._count = math.ceil(len(task.lengths) / batch_size)

    def batches(self, random: np.random.Generator) -> list[np.ndarray]:
        return shuffled_batches(self.lengths, self._count, random)


class Track:
    """Trains the runs that its `protocol` asks for, and keeps them in the file at `path`.

    Runs of ours may join a file that was begun on another machine.
    The peers' may not, since their searches compare seconds with AdamW's.
    """

    def __init__(self, workload: Workload, form: Form, path: Path, device: str, software: str):
        self.path, self.workload, self._device, self._warm = path, workload, device, set()
        self.machine = f"{_processor(device)}; {software}"
        about = {
            "description": workload.description,
            "rows": len(workload.task(0).lengths),
            "examples": round(form.share * workload.examples),
            "batch_sizes": workload.batch_sizes[: form.batch_sizes],
            "accuracy": workload.accuracy,
            "seeds": form.seeds,
            "points": form.points,
            "machine": read_results(path)[0].get("machine") if path.exists() else self.machine,
        }
        if workload.rates:
            about |= {"rates": workload.rates, "options": workload.options}
        if workload.costly:
            about |= {"peer_seeds": 1, "points": math.ceil(form.points / 2)}
        self._experiment = Experiment(path, about, self.task, build)
        self.protocol = Protocol(workload, self._experiment.about, self._result)

    def task(self, run: Run) -> Batched:
        return Batched(self.workload.task(run.seed), run.batch_size, self._device)

    def warm_up(self, run: Run) -> None:
        """Keep imports and the set-up of kernels out of an optimizer's first timed run."""
        if run.optimizer not in self._warm:
            self._warm.add(run.optimizer)
            list(islice(steps_of(run, self.task(run), build), 2))

    def _result(self, run: Run) -> Result:
        if not self._experiment.finished(run):
            home = self._experiment.about["machine"]
            if home != self.machine and family(run.optimizer) not in OURS:
                raise InputError(
                    f"The peers in {self.path} ran on {home}, so {run.optimizer} cannot join them "
                    "here. Give --optimizers ours, or choose another --out."
                )
            self.warm_up(run)
        return self._experiment.result(run)


def _processor(device: str) -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    return torch.cpu.get_capabilities().get("cpu_name", platform.processor())
