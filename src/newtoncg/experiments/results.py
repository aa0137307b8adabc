"""The results of an experiment, in a JSON file that is replaced after every run."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from newtoncg.errors import InputError
from newtoncg.experiments.execute import Build, estimate, execute
from newtoncg.experiments.records import Point, Result, Run, Stage
from newtoncg.storage.checkpoint_file import describe_change
from newtoncg.storage.files import write_atomically
from newtoncg.training.loop import Task
from newtoncg.training.optimizers import make_optimizer

logger = logging.getLogger(__name__)

_VERSION = 1
HARDWARE, SOFTWARE = CONDITIONS = ("the hardware", "the software")


class Experiment:
    """Runs on one problem, none of which is ever done twice.

    `make_task` returns a new model and its data for a run's seed and batch size. `about` maps
    names that users know, such as `--model`, to JSON values that define the problem: a file
    that was begun with other values is refused. If the first change is one of the `CONDITIONS`,
    its runs can still be read, and only new ones are refused.
    """

    def __init__(
        self,
        path: Path,
        about: dict[str, Any],
        make_task: Callable[[Run], Task],
        build: Build = make_optimizer,
    ) -> None:
        self.path, self.about = path, json.loads(json.dumps(about))
        self._make_task, self._build = make_task, build
        before, results = read_results(path) if path.exists() else (self.about, [])
        changed = [name for name in before | self.about if before.get(name) != self.about.get(name)]
        self._change = None
        if changed:
            name = changed[0]  # The later ones may follow from it.
            self._change = describe_change(name, before.get(name), self.about.get(name))
            self.about = before
            if name not in CONDITIONS:
                self._check_extensible()
        self._results = {_key(result.run): result for result in results}
        self._found = len(self._results)

    def announce(self, runs: Sequence[Run], open_ended: bool = False) -> None:
        """Log how many runs are left to do, and how long they should take."""
        if runs:
            self._check_extensible()
        if self._results:
            logger.info("Going on from the finished runs in %s.", self.path)
        if runs:
            count = f"{len(runs)} run{'s' if len(runs) > 1 else ''}"
            more = " More runs follow if a best rate lies at the edge of its search." * open_ended
            duration = _duration(estimate(runs, self._make_task, self._build))
            logger.info("Estimated time for %s: %s.%s", count, duration, more)

    def finished(self, run: Run) -> Result | None:
        return self._results.get(_key(run))

    def result(self, run: Run, name: str = "") -> Result:
        """Return the run's result, training only if there is none yet. `name` is for the log."""
        if result := self.finished(run):
            return result
        self._check_extensible()
        result = self._results[_key(run)] = execute(run, self._make_task(run), self._build)
        self._write()
        outcome = "diverged" if result.diverged else f"best loss {result.best_loss:.4f}"
        number, name = len(self._results) - self._found, name or _name(run)
        logger.info("Run %d: %s: %s; %.1f s in all", number, name, outcome, result.seconds)
        return result

    def _check_extensible(self) -> None:
        """Refuse to add runs that could not be compared with those in the file."""
        if self._change:
            raise InputError(
                f"{self.path} holds other runs: {self._change}. "
                "Undo that change, discard the runs by --overwrite, or choose another --out."
            )

    def _write(self) -> None:
        """Write one result a line, which keeps the file small and its changes readable."""
        lines = (json.dumps(asdict(x), separators=(",", ":")) for x in self._results.values())
        head = f'{{"version": {_VERSION}, "about": {json.dumps(self.about)}, "results": [\n'
        write_atomically(self.path, (head + ",\n".join(lines) + "\n]}\n").encode())


def read_results(path: Path) -> tuple[dict[str, Any], list[Result]]:
    """Return what a file says about its problem, and its results."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] <= _VERSION:
            return dict(stored["about"]), [_result(**values) for values in stored["results"]]
        problem = f"its format, version {stored['version']}, is too new. Upgrade newtoncg"
    except (KeyError, TypeError, ValueError) as error:
        problem = f"it is damaged or holds something else ({error}). Restore a copy, or remove it"
    raise InputError(f"{path} cannot be read: {problem}.")


def _result(run: dict[str, Any], curve: list[dict[str, Any]], **rest: Any) -> Result:
    run["before"] = tuple(Stage(**stage) for stage in run["before"])
    return Result(run=Run(**run), curve=[Point(**point) for point in curve], **rest)


def _key(run: Run) -> str:
    """Spell equal runs alike, whatever the order of their options, and 2 as 2.0."""
    return json.dumps(json.loads(json.dumps(asdict(run)), parse_int=float), sort_keys=True)


def _name(run: Run) -> str:
    chain = ", then ".join(stage.optimizer for stage in (*run.before, run))
    rate = "" if run.lr is None else f" at rate {run.lr:g}"
    return f"{chain}{rate}, seed {run.seed}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
