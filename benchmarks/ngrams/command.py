"""What the ngram benchmarks share: running the real command, and writing its input."""

import csv
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    out: str
    seconds: float
    cpu_seconds: float
    peak_mb: float

    @property
    def json(self) -> dict:
        return json.loads(self.out)

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.peak_mb:,.0f} MB"


def python(*arguments: object) -> Run:
    """Time a fresh interpreter. Its peak memory is never reported as less than this process's."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        out = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Run(out, time.perf_counter() - started, cpu_seconds, usage.ru_maxrss / 1024)


def newtoncg(*arguments: object) -> Run:
    return python("-m", "newtoncg", *arguments, "--json")


def write_csv(path: Path, rows: Iterable[tuple[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        writer.writerows(rows)
    return path
