"""The stored results of the tasks' benchmarks, and the table that shows them."""

import json
import platform
from importlib.metadata import version

from benchmarks import pages

VERSION = 1
RESULTS = pages.RESULTS / "tasks"
PAGE = pages.DOCS / "results.md"


def store(name: str, rows: list[dict]) -> None:
    machine = f"{platform.machine()}, PyTorch {version('torch')}"
    RESULTS.mkdir(exist_ok=True)
    record = {"version": VERSION, "machine": machine, "rows": rows}
    (RESULTS / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")


def blocks() -> dict[str, str]:
    """Return a table for each benchmark, by its name."""
    records = {path.stem: json.loads(path.read_bytes()) for path in sorted(RESULTS.glob("*.json"))}
    if any(record["version"] != VERSION for record in records.values()):
        raise ValueError(f"{RESULTS} holds results of a version other than {VERSION}")
    machines = " and on ".join(dict.fromkeys(record["machine"] for record in records.values()))
    tables = {name: _table(record["rows"]) for name, record in records.items()}
    return tables | {"machine": f"Measured on {machines}."}


def write() -> None:
    pages.write_page(PAGE, blocks())


def _table(rows: list[dict]) -> str:
    def cell(row: dict, key: str) -> str:
        if isinstance(value := row.get(key, ""), str):
            return value
        digits = 1 if key.startswith("ms") and value > 1.5 else 3
        return f"{value:.0f}" if key == "seconds" or value > 100 else f"{value:.{digits}f}"

    keys = sorted(dict.fromkeys(key for row in rows for key in row), key="seconds".__eq__)
    header = [
        key if key.startswith(("ms", "fastText")) else key[0].upper() + key[1:] for key in keys
    ]
    return pages.markdown(header, ([cell(row, key) for key in keys] for row in rows))
