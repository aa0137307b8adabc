"""The stored results of the tasks' benchmarks, and the table that shows them."""

import json
import os
import platform
from importlib.metadata import version

from benchmarks import pages

VERSION = 1
RESULTS = pages.RESULTS / "tasks"
PAGE = pages.DOCS / "task-results.md"


def store(name: str, rows: list[dict]) -> None:
    machine = f"{platform.machine()}, {os.cpu_count()} cores, PyTorch {version('torch')}"
    RESULTS.mkdir(exist_ok=True)
    record = {"version": VERSION, "machine": machine, "rows": rows}
    (RESULTS / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")


def blocks() -> dict[str, str]:
    records = [json.loads(path.read_text("utf-8")) for path in sorted(RESULTS.glob("*.json"))]
    if any(record["version"] != VERSION for record in records):
        raise ValueError(f"{RESULTS} holds results of a version other than {VERSION}")
    rows = [_cells(**row) for record in records for row in record["rows"]]
    machines = " and on ".join(dict.fromkeys(record["machine"] for record in records))
    table = pages.markdown(["Data", "System", "Figures", "Seconds"], rows)
    return {"results": f"{table}\n\nMeasured on {machines or 'no machine yet'}."}


def write() -> None:
    PAGE.write_text(pages.filled(PAGE.read_text("utf-8"), blocks()), "utf-8")


def _cells(data: str, system: str, seconds: float, **figures: float) -> list[str]:
    shown = (
        f"{name} {value:.3f}" if isinstance(value, float) else f"{name} {value:,}"
        for name, value in figures.items()
    )
    return [data, system, ", ".join(shown), f"{seconds:.1f}"]
