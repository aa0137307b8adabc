"""Running the real command, and timing it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    out: str
    cpu_seconds: float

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
    return Run(out, cpu_seconds)


def newtoncg(*arguments: object) -> Run:
    return python("-m", "newtoncg", *arguments, "--json")
