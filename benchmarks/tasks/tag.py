"""Entities in the NCBI disease corpus: the default tagger beside CRFsuite, and its growth."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.tasks import data_folder

DATA = "ncbi_disease"
PENALTIES = list(product([0.0, 0.1], [0.01, 0.1, 1.0]))  # CRFsuite's c1 and c2


def run() -> list[dict]:
    folder = data_folder() / DATA
    with tempfile.TemporaryDirectory() as name:
        scratch, train, test = Path(name), folder / "train.tsv.gz", folder / "test.tsv"
        blocks = blocks_of(train)
        (tenth := scratch / "tenth.tsv").write_text("\n\n".join(blocks[: len(blocks) // 10]))
        small, whole = _train(tenth, scratch / "small"), _train(train, scratch / "whole")
        scores = json.loads(_command("evaluate", scratch / "whole", test, "--json")[0])
        ours = {"F1": scores["f1"], "precision": scores["precision"], "recall": scores["recall"]}
        growth = {
            "time ratio": whole["seconds"] / small["seconds"],
            "time ratio without start-up": whole["fitting"] / small["fitting"],
            "memory ratio": whole["memory"] / small["memory"],
        }
        return [
            {"data": DATA, "system": "newtoncg", **ours, "seconds": whole["seconds"]},
            {"data": DATA, "system": "CRFsuite", **_crfsuite(train, test, scratch / "peer")},
            {
                "data": f"{DATA}, all against a tenth",
                "system": "newtoncg",
                **growth,
                "seconds": whole["seconds"],
            },
        ]


def _command(*arguments: object) -> tuple[str, int]:
    """Return the command's output and its peak memory."""
    command = [sys.executable, "-m", "newtoncg", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return output, usage.ru_maxrss


def _train(data: Path, out: Path) -> dict[str, float]:
    started = time.perf_counter()
    output, memory = _command("train", data, "--out", out, "--json")
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "fitting": json.loads(output)["train_seconds"], "memory": memory}


def blocks_of(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read().strip().split("\n\n")


def _crfsuite(train: Path, test: Path, model: Path) -> dict[str, float]:
    """Choose its penalties on the last tenth of the training file, then fit all of it."""
    import pycrfsuite
    from seqeval import metrics

    def read(path: Path) -> list[tuple]:
        rows = (zip(*map(str.split, b.splitlines()), strict=True) for b in blocks_of(path))
        return [(pycrfsuite.ItemSequence(_features(words)), list(tags)) for words, tags in rows]

    def fit_and_tag(rows: list[tuple], c1: float, c2: float, others: list[tuple]) -> tuple:
        params = {"c1": c1, "c2": c2, "max_iterations": 100, "feature.possible_transitions": True}
        trainer, tagger = pycrfsuite.Trainer(params=params, verbose=False), pycrfsuite.Tagger()
        for row in rows:
            trainer.append(*row)
        trainer.train(str(model))
        with tagger.open(str(model)):
            return [tags for _, tags in others], [tagger.tag(words) for words, _ in others]

    started, rows = time.perf_counter(), read(train)
    cut = len(rows) * 9 // 10
    best = max(PENALTIES, key=lambda c: metrics.f1_score(*fit_and_tag(rows[:cut], *c, rows[cut:])))
    tags = fit_and_tag(rows, *best, read(test))
    return {
        "F1": float(metrics.f1_score(*tags)),
        "precision": float(metrics.precision_score(*tags)),
        "recall": float(metrics.recall_score(*tags)),
        "seconds": time.perf_counter() - started,
    }


def _features(words: tuple[str, ...]) -> list[list[str]]:
    """The usual ones: words and shapes within two places, affixes, and pairs of words."""
    from newtoncg.data.tagged.words import shape

    padded = ["", "", *words, "", ""]
    lower, shapes = [word.lower() for word in padded], list(map(shape, padded))
    return [
        [
            "bias",
            f"word={padded[at]}",
            *(f"lower{n}={lower[at + n]}" for n in range(-2, 3)),
            *(f"shape{n}={shapes[at + n]}" for n in range(-2, 3)),
            *(f"prefix{n}={lower[at][:n]}" for n in (2, 3, 4)),
            *(f"suffix{n}={lower[at][-n:]}" for n in (2, 3, 4)),
            *(f"ending{n}={lower[at + n][-3:]}" for n in (-1, 1)),
            *(f"pair{n}={lower[at + n]} {lower[at + n + 1]}" for n in (-1, 0)),
        ]
        for at in range(2, len(words) + 2)
    ]
