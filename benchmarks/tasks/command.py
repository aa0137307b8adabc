"""Running the real command, and timing it."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RUNS = Path(os.environ.get("NEWTONCG_RUNS", "runs/benchmarks"))


@dataclass(frozen=True)
class Run:
    out: str
    cpu_seconds: float
    megabytes: float  # at the peak, on Linux

    @property
    def json(self) -> dict:
        return json.loads(self.out)


def python(*arguments: object) -> Run:
    """Time a fresh interpreter."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        out = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Run(out, cpu_seconds, usage.ru_maxrss / 1024)


def newtoncg(*arguments: object) -> Run:
    return python("-m", "newtoncg", *arguments, "--json")


def once(name: str, measure: Callable[[], Any]) -> Any:
    """Keep the JSON values that `measure` gives in `RUNS`, so that a stopped benchmark goes on."""
    path = RUNS / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()), "utf-8")
    return json.loads(path.read_bytes())
