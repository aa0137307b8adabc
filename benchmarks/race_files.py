"""A workload's two files: its runs in NAME.json, and what was timed in NAME.timing.json."""

import json
from pathlib import Path

from newtoncg.experiments.results import read_results, write_results
from newtoncg.inference.files import write_atomically

_VERSION = 1


def read_timing(path: Path) -> dict[str, dict]:
    """Return `step`, `megabytes` and perhaps `seconds` by optimizer, given the file of runs."""
    path = path.with_suffix(".timing.json")
    return json.loads(path.read_bytes())["optimizers"] if path.exists() else {}


def write_timing(path: Path, timing: dict[str, dict]) -> None:
    text = json.dumps({"version": _VERSION, "optimizers": timing}, indent=1)
    write_atomically(path.with_suffix(".timing.json"), f"{text}\n".encode())


def forget(path: Path, optimizers: list[str]) -> None:
    """Drop these optimizers' runs. With AdamW's goes the target, and so everything."""
    if "adamw" in optimizers:
        path.unlink(missing_ok=True)
        path.with_suffix(".timing.json").unlink(missing_ok=True)
    elif path.exists():
        about, results = read_results(path)
        write_results(path, about, [r for r in results if r.run.optimizer not in optimizers])
        write_timing(path, {k: v for k, v in read_timing(path).items() if k not in optimizers})
