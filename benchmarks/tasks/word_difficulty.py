"""CompLex's test set: `--model pretrained` on sentence and word, and ridge on the word alone."""

import time

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold

from benchmarks.tasks import data_folder
from benchmarks.tasks.pairs import ours, records
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.tasks.settings import TrainSettings

FLAGS = "--task regress --text-column sentence --pair-column token --model pretrained"


def run() -> list[dict]:
    folder = data_folder() / "complex_lcp"
    files = folder / "lcp_single_train.tsv.gz", folder / "lcp_single_test.tsv"
    results = {
        "newtoncg, pretrained": ours(*files, "pearson", *FLAGS.split()),
        "scikit-learn, ridge on the word's vector": _ridge(*map(records, files)),
    }
    return [
        {"data": "complex_lcp", "system": system, "Pearson": figure, "seconds": seconds}
        for system, (figure, seconds) in results.items()
    ]


def _ridge(train: list[dict], test: list[dict]) -> tuple[float, float]:
    """The same encoder as ours. The folds share no word, as the two files do not."""
    started = time.perf_counter()
    encoder = Encoder.fetch(TrainSettings.embeddings, 32, torch.device("cpu"))
    words, others = ([row["token"] for row in rows] for rows in (train, test))
    values, truth = ([float(row["complexity"]) for row in rows] for rows in (train, test))
    search = GridSearchCV(Ridge(), {"alpha": [0.3, 1, 3, 10, 30, 100]}, cv=GroupKFold(3))
    search.fit(encoder.encode(words).numpy(), values, groups=words)
    answers = search.predict(encoder.encode(others).numpy())
    return float(np.corrcoef(answers, truth)[0, 1]), time.perf_counter() - started
