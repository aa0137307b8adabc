"""SICK's test set, entailment and relatedness: our default, and scikit-learn on plain features."""

import csv
import gzip
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import normalize

from benchmarks.tasks import data_folder
from benchmarks.tasks.command import newtoncg

SIDES = "sentence_A", "sentence_B"
FOLDS = KFold(3, shuffle=True, random_state=0)


def records(path: Path) -> list[dict[str, str]]:
    """Read a tab-separated file whose quotes are text."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def ours(train: Path, test: Path, key: str, *flags: str) -> tuple[float, float]:
    """Return a figure of `evaluate`, and the seconds of `train`."""
    with tempfile.TemporaryDirectory() as out:
        seconds = newtoncg("train", train, *flags, "--out", out).cpu_seconds
        return newtoncg("evaluate", out, test).json[key], seconds


def run() -> list[dict]:
    files = [data_folder() / "sick" / f"SICK_{name}.txt" for name in ("train", "test_annotated")]
    columns, rows = ("--text-column", SIDES[0], "--pair-column", SIDES[1], "--label-column"), []
    for data, task, column, name, peer in (
        ("sick, entailment", "classify", "entailment_judgment", "accuracy", _logistic),
        ("sick, relatedness", "regress", "relatedness_score", "Pearson", _ridge),
    ):
        figure, seconds = ours(*files, name.lower(), "--task", task, *columns, column)
        rows.append({"data": data, "system": "newtoncg", name: figure, "seconds": seconds})
        started, (train, test) = time.process_time(), map(records, files)
        features, targets = _features(train, test), [[r[column] for r in x] for x in (train, test)]
        figure, seconds = float(peer(features, targets)), time.process_time() - started
        rows.append({"data": data, "system": "scikit-learn", name: figure, "seconds": seconds})
    return rows


def _logistic(features, targets):
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [0.1, 0.3, 1, 3, 10]}, cv=FOLDS)
    return search.fit(features[0], targets[0]).score(features[1], targets[1])


def _ridge(features, targets):
    train, test = (np.array(each, float) for each in targets)
    search = GridSearchCV(Ridge(), {"alpha": [0.3, 1, 3, 10, 30]}, cv=FOLDS).fit(features[0], train)
    return np.corrcoef(search.predict(features[1]).clip(train.min(), train.max()), test)[0, 1]


def _features(train, test):
    """Words in one text, the other or both; cosines of words and characters; lengths; overlap."""
    texts = [row[side] for row in train for side in SIDES]
    words = CountVectorizer(binary=True, token_pattern=r"\w+").fit(texts)
    cosines = [
        TfidfVectorizer(**settings).fit(texts)
        for settings in (
            {},
            {"ngram_range": (1, 2)},
            {"analyzer": "char_wb", "ngram_range": (2, 5)},
        )
    ]

    def features(rows):
        first, second = ([row[side] for row in rows] for side in SIDES)
        a, b = words.transform(first), words.transform(second)
        both = a.multiply(b)
        dense = [each.transform(first).multiply(each.transform(second)).sum(1) for each in cosines]
        parts = a - both, b - both, both
        dense += [np.log1p(each.sum(1)) for each in parts]
        dense += [both.sum(1) / np.maximum(each.sum(1), 1) for each in (a, b)]
        blocks = [normalize(each) for each in (*parts, parts[0] + parts[1])]
        return sparse.hstack([*blocks, np.hstack(dense)], format="csr")

    return features(train), features(test)
