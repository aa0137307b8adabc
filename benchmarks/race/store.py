"""A workload's file: a line that describes it, and then a line of JSON for each finished run."""

import json
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from benchmarks.race.runs import Result, Run
from newtoncg.errors import InputError

_VERSION = 1


class Unfinished(Exception):
    """A search asked for a run that the file does not hold."""


class Store:
    """Processes may share a file if they take different optimizers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.about, *lines = map(json.loads, path.read_text("utf-8").splitlines())
        if self.about["version"] != _VERSION:
            raise InputError(f"{path} has another format. Choose another --out.")
        self.results = [
            Result(**line | {"run": Run(**line["run"])}) for line in lines if "run" in line
        ]
        self.megabytes = {x["optimizer"]: x["megabytes"] for x in lines if "megabytes" in x}

    @classmethod
    def create(cls, path: Path, about: dict) -> "Store":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"version": _VERSION, **about}) + "\n", "utf-8")
        return cls(path)

    def result(self, run: Run) -> Result:
        for result in self.results:
            if result.run == run:
                return result
        raise Unfinished

    def add(self, result: Result) -> None:
        self.results.append(result)
        self._append(asdict(result))

    def add_peak(self, optimizer: str, megabytes: float) -> None:
        self.megabytes[optimizer] = megabytes
        self._append({"optimizer": optimizer, "megabytes": megabytes})

    def without(self, optimizers: Collection[str]) -> "Store":
        """Drop these optimizers' lines from the file."""
        lines = self.path.read_text("utf-8").splitlines(keepends=True)
        owners = (line.get("run", line).get("optimizer") for line in map(json.loads, lines))
        kept = (line for line, owner in zip(lines, owners, strict=True) if owner not in optimizers)
        self.path.write_text("".join(kept), "utf-8")
        return Store(self.path)

    def _append(self, line: dict) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line, separators=(",", ":")) + "\n")
