"""The default encoder, frozen and fine-tuned, beside Hugging Face's `Trainer` with AdamW.

    python -m benchmarks.tasks.tune [--data sick ...] [--systems all lora ...]

Each result is stored as it comes, and one that is stored is not run again. Every system trains on
the training file, chooses on the validation file, and is scored once on the test file. Seconds are
the CPU time of the training process, which has one thread.
"""

import argparse
import json
import os
from dataclasses import dataclass
from pathlib import Path

from benchmarks.ngrams.command import newtoncg, python
from benchmarks.tasks import data_folder, page

RUNS = Path("runs", "tune-benchmark")
RATES = (5e-5, 1.5e-4, 4.5e-4)
SYSTEMS = {
    "all": "newtoncg --tune all",
    "lora": "newtoncg --tune lora",
    "head": "newtoncg --tune head",
    "trainer": "Trainer with AdamW",
}
_PAIRS = "--text-column sentence_A --pair-column sentence_B --label-column entailment_judgment"


@dataclass(frozen=True)
class DataSet:
    """`files` are for training, validation and testing. `figure` is a key of `evaluate`."""

    name: str
    files: tuple[str, str, str]
    figure: str
    flags: str = ""

    def paths(self) -> list[Path]:
        return [data_folder() / self.name / file for file in self.files]


DATA = {
    data.name: data
    for data in (
        DataSet(
            "sick",
            ("SICK_train.txt", "SICK_trial.txt", "SICK_test_annotated.txt"),
            "accuracy",
            _PAIRS,
        ),
        DataSet("sst2", ("stsa.binary.train", "stsa.binary.dev", "stsa.binary.test"), "accuracy"),
        DataSet("ncbi_disease", ("train.tsv.gz", "devel.tsv", "test.tsv"), "f1"),
    )
}


def ours(data: DataSet, tune: str) -> dict:
    (train, validation, test), out = data.paths(), RUNS / f"{data.name}-{tune}"
    flags = "--model", "pretrained", "--tune", tune, "--validation", validation, *data.flags.split()
    trained = newtoncg("train", train, *flags, "--out", out, "--overwrite")
    return {
        data.figure: newtoncg("evaluate", out, test).json[data.figure],
        "on validation": trained.json["validation"][data.figure],
        "seconds": trained.cpu_seconds,
    }


def trainer(data: DataSet) -> dict:
    """Each rate's record waits in `RUNS`, so that a search can be resumed. Its seconds add up."""
    trials = {}
    for rate in RATES:
        out = RUNS / f"{data.name}-trainer-{rate:g}"
        if not (record := out / "trial.json").exists():
            done = python("-m", "benchmarks.tasks.tune_trainer", "train", data.name, out, rate)
            record.write_text(json.dumps({"rate": rate, "seconds": done.cpu_seconds, **done.json}))
        trials[out] = json.loads(record.read_text())
    best = max(trials, key=lambda out: trials[out]["figure"])
    tested = python("-m", "benchmarks.tasks.tune_trainer", "test", data.name, best)
    return {
        "system": f"{SYSTEMS['trainer']} at {trials[best]['rate']:g}, the best of {len(RATES)}",
        data.figure: tested.json["figure"],
        "on validation": trials[best]["figure"],
        "seconds": sum(trial["seconds"] for trial in trials.values()),
    }


def measure(data: DataSet, system: str) -> None:
    """Add a system's row to the data set's stored results, unless it is there."""
    name = f"tune-{data.name}"
    path = page.RESULTS / f"{name}.json"
    rows = json.loads(path.read_text("utf-8"))["rows"] if path.exists() else []
    if not any(row["system"].startswith(SYSTEMS[system]) for row in rows):
        found = trainer(data) if system == "trainer" else ours(data, system)
        rows.append({"data": f"{data.name}, in CPU seconds", "system": SYSTEMS[system], **found})
        print(rows[-1], flush=True)
        page.store(name, rows)
        page.write()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    arguments = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    for system in arguments.systems:
        for name in arguments.data:
            measure(DATA[name], system)


if __name__ == "__main__":
    main()
