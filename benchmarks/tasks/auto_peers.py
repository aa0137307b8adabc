"""fastText's autotune and a search with scikit-learn, under the time limit of `auto`.

Each chooses on a random tenth of the training rows. Run as a module, it prints one's figures.
"""

import csv
import json
import random
import re
import resource
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.tasks import data_folder
from benchmarks.tasks.auto import SECONDS
from benchmarks.tasks.multilabel import goemotions
from benchmarks.tasks.pairs import SIDES, records

MEMORY = 6 << 30  # Autotune drops a trial that cannot get its memory. Some ask for 40 GB.


def read(name: str, test: bool) -> list[tuple[str, list[str]]]:
    """Return each row's text and labels."""
    folder = data_folder() / name
    if name == "banking77":
        with (folder / ("test.csv" if test else "train.csv")).open(encoding="utf-8") as file:
            return [(text, [label]) for text, label in list(csv.reader(file))[1:]]
    if name == "goemotions":
        rows = goemotions("dev.tsv" if test else "train.tsv.gz")
        return [(text, labels.split(",")) for text, labels in rows]
    if name == "sick":
        rows = records(folder / f"SICK_{'test_annotated' if test else 'train'}.txt")
        return [(_pair(*map(row.get, SIDES)), [row["entailment_judgment"]]) for row in rows]
    if name == "sst2":
        lines = (folder / f"stsa.binary.{'test' if test else 'train'}").read_text("utf-8")
        return [(line[2:], [line[0]]) for line in lines.strip().split("\n")]
    lines = (folder / f"{name}.{'test' if test else 'training'}.txt").read_text("utf-8")
    cells = (line.split("\t") for line in lines.strip().split("\n"))
    return [(text, [label]) for text, label, _ in cells]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", text.lower())


def _pair(first: str, second: str) -> str:
    """Mark the words that only one text has, since fastText reads a single bag of them."""
    a, b = _words(first), _words(second)
    return " ".join([*(w if w in b else f"a_{w}" for w in a), *(f"b_{w}" for w in b if w not in a)])


def _split(name: str) -> tuple[list, list]:
    rows = read(name, test=False)
    random.Random(0).shuffle(rows)
    return rows[len(rows) // 10 :], rows[: len(rows) // 10]


def fasttext_autotune(name: str) -> float:
    """Return the accuracy or, with several labels and a threshold for each, the micro F1."""
    import fasttext

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    (train, held), test = _split(name), read(name, test=True)
    labels = sorted({label for _, some in train for label in some})
    several = any(len(some) > 1 for _, some in train)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, each) for each in ("train", "held")]
        for file, rows in zip(files, (train, held), strict=True):
            lines = (" ".join([*(f"__label__{n}" for n in some), *_words(t)]) for t, some in rows)
            file.write_text("\n".join(lines), "utf-8")
        tuning = {"autotuneValidationFile": str(files[1]), "autotuneDuration": SECONDS}
        tuning |= {"loss": "ova"} if several else {}
        model = fasttext.train_supervised(str(files[0]), thread=1, verbose=0, **tuning)

    def scored(rows: list) -> tuple[np.ndarray, np.ndarray]:
        scores = np.zeros((len(rows), len(labels)))
        answers = model.predict([" ".join(_words(text)) for text, _ in rows], k=-1)
        for row, names, values in zip(scores, *answers, strict=True):
            row[[labels.index(each.removeprefix("__label__")) for each in names]] = values
        return scores, np.array([[label in some for label in labels] for _, some in rows])

    scores, truth = scored(test)
    if not several:
        return truth[np.arange(len(truth)), scores.argmax(1)].mean()
    (held_scores, wanted), cuts = scored(held), np.arange(0.02, 0.8, 0.02)
    given = held_scores > cuts[:, None, None]
    answers = scores > cuts[((given & wanted).sum(1) / (given.sum(1) + wanted.sum(0))).argmax(0)]
    return 2 * (answers & truth).sum() / (answers.sum() + truth.sum())


def scikit_learn(name: str) -> float:
    """Try TF-IDF of words, and of characters too, under two linear models. Refit the best."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    def columns(rows: list) -> tuple[list[str], list[str]]:
        return [text for text, _ in rows], [some[0] for _, some in rows]

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    heads = [LinearSVC(C=c, random_state=0) for c in (0.1, 0.3, 1)]
    logistic = {"solver": "liblinear", "dual": True, "random_state": 0}
    heads += [OneVsRestClassifier(LogisticRegression(C=c, **logistic)) for c in (1, 10)]
    started, (train, held), trials = time.perf_counter(), _split(name), []
    for features, head in product((make_union(words, letters), words), heads):
        if time.perf_counter() - started < 0.9 * SECONDS:
            model = make_pipeline(features, head).fit(*columns(train))
            trials.append((model.score(*columns(held)), model))
    _, best = max(trials, key=lambda trial: trial[0])
    return best.fit(*columns(train + held)).score(*columns(read(name, test=True)))


if __name__ == "__main__":
    peer = {"fasttext": fasttext_autotune, "scikit-learn": scikit_learn}[sys.argv[1]]
    print(json.dumps({"score": float(peer(sys.argv[2]))}))
