"""A workload's two files: its runs in NAME.json, and what was timed in NAME.timing.json."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.race.peers import family
from newtoncg.errors import InputError
from newtoncg.experiments.results import read_results, write_results
from newtoncg.storage.files import write_atomically

_VERSION = 2


@dataclass(frozen=True)
class Timing:
    """One timing of a workload, on one machine.

    Attributes:
        optimizers: By name, `pace` in seconds a step. Ours and AdamW have `megabytes`, and ours
            `step`, its cost in AdamW's steps.
    """

    machine: str | None = None
    optimizers: dict[str, dict] = field(default_factory=dict)


def read_timing(path: Path) -> Timing:
    """Read the timing that belongs to this file of runs."""
    path = path.with_suffix(".timing.json")
    if not path.exists():
        return Timing()
    stored = json.loads(path.read_bytes())
    if stored["version"] != _VERSION:
        raise InputError(f"{path} has another format. Delete it, to time the workload again.")
    return Timing(stored["machine"], stored["optimizers"])


def write_timing(path: Path, timing: Timing) -> None:
    text = json.dumps({"version": _VERSION, **asdict(timing)}, indent=1)
    write_atomically(path.with_suffix(".timing.json"), f"{text}\n".encode())


def forget(path: Path, optimizers: Sequence[str]) -> None:
    """Drop these optimizers' runs under any label, and a timing that they were part of.

    With AdamW's goes the target, and so everything.
    """
    if "adamw" in optimizers:
        path.unlink(missing_ok=True)
    elif path.exists():
        about, results = read_results(path)
        dropped = set(optimizers)
        kept = [r for r in results if not {r.run.optimizer, family(r.run.optimizer)} & dropped]
        write_results(path, about, kept)
    if not path.exists() or read_timing(path).optimizers.keys() & set(optimizers):
        path.with_suffix(".timing.json").unlink(missing_ok=True)
