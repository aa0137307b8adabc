"""Entities in the NCBI disease corpus: the default tagger beside CRFsuite."""

import gzip
import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import newtoncg

DATA = "ncbi_disease"
PENALTIES = list(product([0.0, 0.1], [0.01, 0.1, 1.0]))  # CRFsuite's c1 and c2


def run() -> list[dict]:
    folder = data_folder() / DATA
    train, test = folder / "train.tsv.gz", folder / "test.tsv"
    with tempfile.TemporaryDirectory() as scratch:
        seconds = newtoncg("train", train, "--out", Path(scratch, "ours")).cpu_seconds
        f1 = newtoncg("evaluate", Path(scratch, "ours"), test).json["f1"]
        return [
            {"data": DATA, "system": "newtoncg", "F1": f1, "seconds": seconds},
            {"data": DATA, "system": "CRFsuite", **_crfsuite(train, test, Path(scratch, "peer"))},
        ]


def _blocks(path: Path) -> list[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return file.read().strip().split("\n\n")


def _crfsuite(train: Path, test: Path, model: Path) -> dict[str, float]:
    """Choose its penalties on the last tenth of the training file, then fit all of it."""
    import pycrfsuite
    from seqeval import metrics

    def read(path: Path) -> list[tuple]:
        rows = (zip(*map(str.split, b.splitlines()), strict=True) for b in _blocks(path))
        return [(pycrfsuite.ItemSequence(_features(words)), list(tags)) for words, tags in rows]

    def fit_and_tag(rows: list[tuple], c1: float, c2: float, others: list[tuple]) -> tuple:
        params = {"c1": c1, "c2": c2, "max_iterations": 100, "feature.possible_transitions": True}
        trainer, tagger = pycrfsuite.Trainer(params=params, verbose=False), pycrfsuite.Tagger()
        for row in rows:
            trainer.append(*row)
        trainer.train(str(model))
        with tagger.open(str(model)):
            return [tags for _, tags in others], [tagger.tag(words) for words, _ in others]

    started, rows = time.process_time(), read(train)
    cut = len(rows) * 9 // 10
    best = max(PENALTIES, key=lambda c: metrics.f1_score(*fit_and_tag(rows[:cut], *c, rows[cut:])))
    tags = fit_and_tag(rows, *best, read(test))
    return {"F1": float(metrics.f1_score(*tags)), "seconds": time.process_time() - started}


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
