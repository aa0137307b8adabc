"""Time and memory at ten times the rows, and with 1,000 labels. The texts are GoEmotions'.

Run this before other modules: a command's peak memory is never reported below its parent's.
"""

import csv
import random
import string
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.ngrams.command import newtoncg
from benchmarks.tasks.multilabel import goemotions

SIZES = 4_000, 40_000


def run() -> list[dict]:
    rows = goemotions()
    # The number to learn is the first label's, and a pair's class is whether both are neutral.
    scores = [(text, labels.split(",")[0]) for text, labels in rows]
    pairs = [(a[0], b[0], str(a[1] == b[1] == "27")) for a, b in pairwise(rows)]
    results = []
    for name, table, flags in (
        ("multilabel", rows, "--task multilabel"),
        ("regress", scores, "--task regress"),
        ("pairs", pairs, "--text-column 1 --pair-column 2"),
    ):
        results += [_measure(f"{name}, {size:,} rows", table[:size], flags) for size in SIZES]
    texts = [text for text, _ in rows]
    return [
        *results,
        _measure("1,000 classes, 5,000 rows", _planted(texts, 1), ""),
        _measure("1,000 labels, 5,000 rows", _planted(texts, 2), "--task multilabel"),
    ]


def _planted(texts: list[str], labels_a_row: int) -> list[tuple[str, str]]:
    """Give each label six made-up words, and put two of them after a comment."""
    rng = random.Random(0)
    letters = string.ascii_lowercase
    words = [["".join(rng.choices(letters, k=7)) for _ in range(6)] for _ in range(1000)]
    rows = []
    for row, text in enumerate(texts[:5000]):
        labels = [row % 1000, *rng.sample(range(1000), labels_a_row - 1)]
        signs = [word for label in labels for word in rng.sample(words[label], 2)]
        rows.append((" ".join([text, *signs]), ",".join(f"c{label}" for label in labels)))
    return rows


def _measure(data: str, rows: list, flags: str) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        with (path := Path(scratch, "rows.csv")).open("w", encoding="utf-8", newline="") as file:
            texts = ["text", "other"][: len(rows[0]) - 1]
            csv.writer(file).writerows([[*texts, "label"], *rows])
        done = newtoncg("train", path, *flags.split(), "--out", Path(scratch, "model"))
    figures = {"peak MB": round(done.peak_mb), "CPU seconds": round(done.cpu_seconds)}
    return {"data": data, "system": "newtoncg", **figures, "seconds": done.seconds}
