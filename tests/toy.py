"""A small labelled file that any model can learn, and ways to train on it quickly."""

import csv
import random

import torch

import newtoncg

TOPICS = {
    "fruit": ["apple", "pear", "plum"],
    "metal": ["iron", "zinc", "gold"],
    "tree": ["oak", "elm", "fir"],
}
FILLER = ["the", "some", "old", "new", "with", "here", "very", "and"]
NEURAL_MODELS = ["mlp", "rnn", "lstm", "gru", "attention", "transformer"]


def toy_rows(count=90, topics=TOPICS, seed=0):
    """Distinct texts of varied length, each with one word that gives its label away."""
    rng, rows = random.Random(seed), {}
    while len(rows) < count:
        label = list(topics)[len(rows) % len(topics)]
        words = [rng.choice(topics[label]), *rng.choices(FILLER, k=rng.randint(1, 4))]
        rng.shuffle(words)
        rows[" ".join(words)] = label
    return list(rows.items())


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def quick(**flags):
    """Flags for a tiny network that needs no download: `quick(epochs=3, model="gru")`."""
    flags = {"model": "mlp", "embeddings": "random", "width": 8, "batch_size": 16} | flags
    pairs = {"epochs": 2, **flags}.items()
    return [str(part) for name, value in pairs for part in (f"--{name.replace('_', '-')}", value)]


def saved_weights(folder):
    return newtoncg.load(folder, device="cpu").scorer.network.state_dict()


def same_weights(first, second):
    first, second = saved_weights(first), saved_weights(second)
    return all(torch.equal(first[name], second[name]) for name in first | second)
