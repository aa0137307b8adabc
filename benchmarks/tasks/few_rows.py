"""Eight rows a class from banking77, beside scikit-learn, and how far a seed moves 18 tickets."""

import random
import time
from collections import defaultdict

import numpy as np
import torch
from sklearn.linear_model import LogisticRegressionCV

from benchmarks.tasks import data_folder
from newtoncg.data.corpora.examples import Examples
from newtoncg.data.corpora.read_examples import read_examples
from newtoncg.inference.scorers.encoder import Encoder
from newtoncg.tasks.classify.train import train_classifier
from newtoncg.tasks.settings import TrainSettings

ROWS_A_CLASS = 8
SAMPLES = 5
SEEDS = 5
NEW_TICKETS = ["My bill is wrong", "I cannot log in", "Where is my parcel?", "Hello"]


def run() -> list[dict]:
    return [*_banking77(), *map(_tickets, ("ngram", "pretrained"))]


def _banking77() -> list[dict]:
    """Every system gets the same samples. The test texts are encoded once for all."""
    train, test = (
        read_examples(data_folder() / "banking77" / f) for f in ("train.csv", "test.csv")
    )
    encoder = Encoder.fetch(TrainSettings.embeddings, 512, torch.device("cpu"))
    vectors, last = encoder.encode(test.texts), slice(-encoder.network.config.hidden_size, None)

    def ours(rows: Examples):
        model = train_classifier(rows, TrainSettings(model="pretrained")).model
        return np.array(model.labels)[model.scorer.head.logits(vectors).argmax(dim=1).numpy()]

    def unnamed(rows: Examples):
        names = sorted(set(rows.labels))
        answers = ours(Examples(rows.texts, [str(names.index(label)) for label in rows.labels]))
        return np.array(names)[answers.astype(int)]

    def ngram(rows: Examples):
        return train_classifier(rows, TrainSettings()).model.predict(test.texts)

    def peer(rows: Examples):
        search = LogisticRegressionCV(
            Cs=[1, 4, 16, 64, 256], cv=5, scoring="accuracy", max_iter=500
        )
        search.fit(encoder.encode(rows.texts)[:, last].numpy(), rows.labels)
        return search.predict(vectors[:, last].numpy())

    systems = {
        "newtoncg, pretrained": ours,
        "newtoncg, pretrained, labels as numbers": unnamed,
        "newtoncg, ngram": ngram,
        "scikit-learn, on the same encoder's sentence vectors": peer,
    }
    samples, results = [_sample(train, seed) for seed in range(SAMPLES)], []
    for system, answer in systems.items():
        started = time.perf_counter()
        scores = [float(np.mean(np.array(answer(rows)) == test.labels)) for rows in samples]
        figures = {"accuracy": float(np.mean(scores)), "worst": min(scores), "best": max(scores)}
        seconds = (time.perf_counter() - started) / SAMPLES
        data = f"banking77, {ROWS_A_CLASS} rows a class"
        results.append({"data": data, "system": system, **figures, "seconds": seconds})
    return results


def _sample(examples: Examples, seed: int) -> Examples:
    by_label, rng = defaultdict(list), random.Random(seed)
    for row, label in enumerate(examples.labels):
        by_label[label].append(row)
    return examples.select(
        row for rows in by_label.values() for row in rng.sample(rows, ROWS_A_CLASS)
    )


def _tickets(model: str) -> dict:
    rows, started = read_examples(data_folder() / "exports" / "tickets.csv"), time.perf_counter()
    models = (
        train_classifier(rows, TrainSettings(model=model, seed=n)).model for n in range(SEEDS)
    )
    spread = np.ptp([each.predict_proba(rows.texts + NEW_TICKETS) for each in models], axis=0)
    return {
        "data": "tickets.csv",
        "system": f"newtoncg, {model}",
        "largest move of a probability between seeds": float(spread.max()),
        "seconds": (time.perf_counter() - started) / SEEDS,
    }
