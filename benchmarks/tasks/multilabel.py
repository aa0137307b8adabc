"""GoEmotions' dev set: our default, TF-IDF with a threshold a label, and fastText's one-vs-all."""

import csv
import gzip
import re
import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import newtoncg

LABELS = 28


def goemotions(name: str = "train.tsv.gz") -> list[list[str]]:
    """Return rows of a text and its labels, which commas join."""
    opener = gzip.open if name.endswith(".gz") else open
    with opener(data_folder() / "goemotions" / name, "rt", encoding="utf-8", newline="") as file:
        return [row[:2] for row in csv.reader(file, delimiter="\t")]


def run() -> list[dict]:
    folder = data_folder() / "goemotions"
    with tempfile.TemporaryDirectory() as out:
        trained = newtoncg("train", folder / "train.tsv.gz", "--task", "multilabel", "--out", out)
        scores = newtoncg("evaluate", out, folder / "dev.tsv").json
    rows = [_row("newtoncg", scores["micro_f1"], scores["macro_f1"], trained.cpu_seconds)]
    grid = [{"rate": rate, "epochs": n} for rate, n in product((0.1, 0.5), (5, 15))]
    rows.append(_peer("scikit-learn, TF-IDF", _logistic, [{"c": c} for c in (0.5, 1, 3, 10)]))
    return [*rows, _peer("fastText, one-vs-all", _fasttext, grid)]


def _peer(system: str, fit, grid: list[dict]) -> dict:
    """Choose the settings and each label's threshold on a tenth of the rows, then refit."""
    import numpy as np
    from sklearn.metrics import f1_score

    def marks(rows):
        return np.array([[str(n) in row[1].split(",") for n in range(LABELS)] for row in rows])

    rows, dev = goemotions(), goemotions("dev.tsv")
    texts, truth, cut = [row[0] for row in rows], marks(rows), len(rows) * 9 // 10
    started, trials = time.process_time(), []
    for settings in grid:
        scores, held = fit(texts[:cut], truth[:cut], texts[cut:], **settings), truth[cut:]
        cuts = np.arange(0.02, 0.8, 0.02)
        given = scores > cuts[:, None, None]
        thresholds = cuts[((given & held).sum(1) / (given.sum(1) + held.sum(0))).argmax(0)]
        trials.append((f1_score(held, scores > thresholds, average="micro"), thresholds, settings))
    _, thresholds, settings = max(trials, key=lambda trial: trial[0])
    answers = fit(texts, truth, [row[0] for row in dev], **settings) > thresholds
    seconds = time.process_time() - started
    micro, macro = (f1_score(marks(dev), answers, average=way) for way in ("micro", "macro"))
    return _row(system, micro, macro, seconds)


def _logistic(texts, truth, others, c):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline

    words = TfidfVectorizer(
        ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+|[^\w\s]"
    )
    model = OneVsRestClassifier(LogisticRegression(C=c, solver="liblinear", dual=True))
    return make_pipeline(words, model).fit(texts, truth).predict_proba(others)


def _fasttext(texts, truth, others, rate, epochs):
    import fasttext
    import numpy as np

    def words(text):
        return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))

    with tempfile.TemporaryDirectory() as scratch:
        lines = (
            " ".join([*(f"__label__{n}" for n in row.nonzero()[0]), words(text)])
            for text, row in zip(texts, truth, strict=True)
        )
        (path := Path(scratch, "train.txt")).write_text("\n".join(lines), "utf-8")
        shape = {"dim": 50, "wordNgrams": 2, "bucket": 500_000, "thread": 2, "verbose": 0}
        model = fasttext.train_supervised(str(path), loss="ova", lr=rate, epoch=epochs, **shape)
    scores = np.zeros((len(others), LABELS))
    for row, names, values in zip(scores, *model.predict([*map(words, others)], k=-1), strict=True):
        row[[int(name.removeprefix("__label__")) for name in names]] = values
    return scores


def _row(system: str, micro: float, macro: float, seconds: float) -> dict:
    figures = {"micro F1": float(micro), "macro F1": float(macro)}
    return {"data": "goemotions", "system": system, **figures, "seconds": seconds}
