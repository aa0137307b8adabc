"""2,000 rows of E2E: `--task respond` beside `Trainer` with AdamW at the best of three rates."""

import csv
import random
import shutil
from pathlib import Path

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import RUNS, newtoncg, once, python
from benchmarks.tasks.respond_peer import records

FOLDER = RUNS / "respond"
ROWS = 2000
RATES = {"distilbert/distilgpt2": (1e-3, 3e-3, 1e-2), "google/flan-t5-small": (1e-3, 3e-3, 1e-2)}


def run() -> list[dict]:
    rows = []
    for model, rates in RATES.items():
        best = min((peer(model, rate) for rate in rates), key=lambda run: run["validation"])
        rows += [_row(model, each) for each in (ours(model), best)]
    return rows


def ours(model: str) -> dict:
    def measure() -> dict:
        files = _files() / "train.csv", "--validation", FOLDER / "validation.csv"
        flags = "--task=respond", f"--embeddings={model}", "--overwrite"
        trained = newtoncg("train", *files, *flags, "--out", FOLDER / f"{name}-own")
        shutil.rmtree(FOLDER / name, ignore_errors=True)
        python("-m", "newtoncg", "export", FOLDER / f"{name}-own", "--out", FOLDER / name)
        return _record("newtoncg", name, trained, trained.json["validation"]["loss"])

    name = f"{Path(model).name}-newtoncg"
    return once(f"respond/{name}", measure)


def peer(model: str, rate: float) -> dict:
    def measure() -> dict:
        trained = _peer("train", model, rate, _files(), FOLDER / name)
        return _record(f"Trainer, rate {rate:g}", name, trained, trained.json["validation"])

    name = f"{Path(model).name}-{rate:g}"
    return once(f"respond/{name}", measure)


def scores(name: str) -> dict:
    return once(f"respond/{name}-test", lambda: _peer("score", FOLDER / name).json)


def _peer(*arguments: object):
    return python("-m", "benchmarks.tasks.respond_peer", *arguments)


def _record(system: str, name: str, trained, validation: float) -> dict:
    costs = {"MB": trained.megabytes, "seconds": trained.cpu_seconds}
    return {"system": system, "name": name, "validation": validation, "costs": costs}


def _row(model: str, run: dict) -> dict:
    named = {"data": f"e2e, {Path(model).name}", "system": run["system"]}
    return named | scores(run["name"]) | run["costs"]


def _files() -> Path:
    """Draw the rows, and keep those of a tenth of the prompts for validation."""
    draw = random.Random(0)
    rows = draw.sample(records(data_folder() / "e2e" / "devset.csv.gz"), ROWS)
    prompts = sorted({prompt for prompt, _ in rows})
    held = set(draw.sample(prompts, len(prompts) // 10))
    for name, side in ("train.csv", False), ("validation.csv", True):
        with (FOLDER / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [["mr", "ref"], *(r for r in rows if (r[0] in held) == side)]
            )
    return FOLDER
