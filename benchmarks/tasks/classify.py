"""The default classifier on the test sets of five public data sets."""

import tempfile

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import newtoncg

SETS = {  # The training file, the test file, and the flags that read both
    "banking77": ("train.csv", "test.csv"),
    "sst2": ("stsa.binary.train", "stsa.binary.test"),
    "thucnews_zh": ("dev.txt", "test.txt"),
    "trec": ("train_5500.label", "TREC_10.label", "--encoding=cp1252"),
    "germeval2018": ("germeval2018.training.txt", "germeval2018.test.txt", "--label-column=2"),
}


def run() -> list[dict]:
    tuned = [_measure("sst2", "--model=pretrained", f"--tune={how}") for how in ("head", "all")]
    return [*map(_measure, SETS), *tuned]


def _measure(name: str, *flags: str) -> dict:
    folder, (train, test, *reading) = data_folder() / name, SETS[name]
    with tempfile.TemporaryDirectory() as out:
        seconds = newtoncg("train", folder / train, "--out", out, *reading, *flags).cpu_seconds
        scores = newtoncg("evaluate", out, folder / test, *reading).json
    figures = {"accuracy": scores["accuracy"], "macro F1": scores["macro_f1"], "seconds": seconds}
    return {"data": name, "system": " ".join(["newtoncg", *flags]), **figures}
